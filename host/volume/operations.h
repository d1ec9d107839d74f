/*
 * operations.h - what each FUSE request does. They keep nothing between requests.
 */
#pragma once

#include <linux/fuse.h>

#include "lib/buf.h"

struct fuse_call {
	struct fuse_in_header header;
	struct reader in; /* if it is bad afterwards, whatever was done is undone */
	struct buf *out;
};

enum {
	OPERATION_CHANGES = 1, /* so it must not be done twice */
	OPERATION_GROWS = 2, /* so a full volume refuses it */
	OPERATION_OPENS = 4,
	OPERATION_SYNCS = 8,
};

struct operation {
	void (*run)(struct fuse_call *call); /* within a transaction of store.h */
	unsigned flags;
};

/* NULL for one that is not served. */
const struct operation *operations_find(uint32_t opcode);
