/*
 * partial.h - a local file that gets its name only once it is whole. One at a time.
 */
#pragma once

#include "lib/error.h"

/* Gives a new file, mode 0600, beside `path`. A signal that ends the program deletes it. */
int partial_open(const char *path, struct error *err);
/* Closes `fd`. If `result` is 0 the file replaces `path`; otherwise it goes, and so gives -1. */
int partial_close(int fd, int result, const char *path, struct error *err);
/* The file to replace for a path that the user named: a link stays a link. NULL for a device. */
char *partial_resolve(const char *path);
