/*
 * file.h - whole reads and writes on blocking descriptors. `dir_fd` may be AT_FDCWD.
 */
#pragma once

#include <fcntl.h>
#include <sys/types.h>

#include "lib/buf.h"
#include "lib/error.h"

/* These give 0, or -1 with errno; a file that ends early is ENODATA. */
int fd_write(int fd, const void *bytes, size_t len);
int fd_write_at(int fd, const void *bytes, size_t len, uint64_t offset);
int fd_read(int fd, void *bytes, size_t len);
int fd_read_at(int fd, void *bytes, size_t len, uint64_t offset);

/* Appends all that is left, with a NUL after out->len. More than `max` bytes is an error. */
int fd_read_all(int fd, size_t max, struct buf *out, struct error *err);
/* As fd_read_all(). A missing file is ERR_NOT_FOUND. */
int file_read(int dir_fd, const char *path, size_t max, struct buf *out, struct error *err);

/* Writes to a file that exists, such as a setting under /proc or /sys. */
PRINTF(4) int file_set(int dir_fd, const char *path, struct error *err, const char *fmt, ...);

/*
 * Replaces `name` in the open directory `dir_fd`, mode 0600: readers see the old content or the
 * new. It survives a power cut once this returns.
 */
int file_replace(int dir_fd, const char *name, const void *bytes, size_t len, struct error *err);

/* Maps a file of `len` bytes, shared and for good. A new one is all zeroes. NULL on failure. */
void *file_map(const char *path, size_t len, struct error *err);

/* Deletes a directory and all beneath it, as far as it can. */
void dir_delete(const char *path);

/* Opens a directory, making it first, mode 0700, if it is missing. */
int dir_ensure(int dir_fd, const char *path, struct error *err);
