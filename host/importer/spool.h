/*
 * spool.h - writes to a file, gathered so that a million small ones are not a million calls.
 */
#pragma once

#include "lib/error.h"

struct spool {
	int fd;
	uint64_t end; /* where the next byte goes */
	size_t held; /* the bytes before `end` that are not in the file yet */
	uint8_t bytes[256 * KIB];
};

/* The file may grow to IMPORTER_LEN_MAX. */
int spool_add(struct spool *spool, const void *bytes, size_t len, struct error *err);
/* Adds a part of another file. The two share the blocks of a large part, if they can. */
int spool_copy(struct spool *spool, int fd, uint64_t offset, uint64_t len, struct error *err);
int spool_seek(struct spool *spool, uint64_t offset, struct error *err);
int spool_flush(struct spool *spool, struct error *err);

/* After a failed call on one of the importer's files. */
int spool_fail(struct error *err);
int spool_fail_too_large(struct error *err);
