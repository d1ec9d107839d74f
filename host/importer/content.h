/*
 * content.h - the blocks of every file, kept in a scratch file until the image is laid out.
 * A block of zeros is not kept: it becomes a hole, whether or not its archive said so.
 */
#pragma once

#include "lib/buf.h"
#include "spool.h"

#define BLOCK_LEN (4 * KIB)
#define CONTENT_FILE_MAX (UINT32_MAX * BLOCK_LEN) /* ext4's */

/* `count` blocks from the file's block `block`, which are at the scratch file's block `place`. */
struct run {
	uint32_t block, count, place;
};

/* One file's runs, in order. */
struct runs {
	uint32_t first, count;
};

/* Zero it, and set spool.fd. */
struct content {
	struct buf runs;
	uint32_t first_run; /* of the file that is being written */
	bool is_partial;
	uint32_t partial_block;
	uint8_t partial[BLOCK_LEN];
	struct spool spool;
};

/* Adds to the current file, beyond all that it has and within CONTENT_FILE_MAX. */
int content_write(struct content *content, uint64_t offset, const void *bytes, size_t len,
		  struct error *err);
/* Ends the current file. */
int content_end(struct content *content, struct runs *runs, struct error *err);
/* `n` is below runs.count. */
struct run content_run(const struct content *content, struct runs runs, uint32_t n);
