/*
 * data_watch.h - noticing that the data disk's file system has stopped.
 *
 * XFS stops for good when it cannot write its log, and only mounting it again brings it back.
 */
#pragma once

/* Calls `failed` at most once. */
void data_watch_start(void (*failed)(void));
