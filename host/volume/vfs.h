/*
 * vfs.h - what SQLite sees of the world: a database and its write-ahead log, both already open.
 */
#pragma once

/* Makes it SQLite's default. Any name then opens that database. */
void vfs_register(int store_fd, int log_fd);
