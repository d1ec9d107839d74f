/*
 * fingerprint.h - what tells two versions of a file apart. Its times do not.
 */
#pragma once

#include "lib/base.h"

/* A zeroed one is of a file that does not exist. */
struct fingerprint {
	uint64_t size; /* of a file or a link; a device's number */
	uint32_t mode, uid, gid;
	uint32_t crc; /* of a file's content or a link's text */
};

/* These give 0, or -1 with errno. The first leaves `crc` 0; its `dir_fd` may be -1, for nothing. */
int fingerprint_begin(struct fingerprint *print, int dir_fd, const char *name);
int fingerprint_finish(struct fingerprint *print, int dir_fd, const char *name);

bool fingerprint_equal(const struct fingerprint *a, const struct fingerprint *b);
