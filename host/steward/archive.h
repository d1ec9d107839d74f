/*
 * archive.h - a tree of sparse and linked files as a stream: the inside of a backup.
 * docs/recovery.md has the format.
 */
#pragma once

#include "lib/error.h"

int archive_write(const char *top, int out_fd, struct error *err);
/* Into an empty directory. It fails unless the stream has its end. */
int archive_read(int in_fd, int top_fd, struct error *err);
