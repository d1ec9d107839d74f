/*
 * holds.h - the files that are open through one mount of a volume. The guest and the server each
 * keep this from the same requests and replies, and the guest's copy begins each new stream.
 * A file's handle is its node's id.
 */
#pragma once

#include "lib/buf.h"

#define HOLDS_MAX 16384

/* A zeroed one is empty. */
struct holds {
	struct buf ids; /* u64s in order, one for each open; hosts and guests are little-endian */
};

bool holds_is_full(const struct holds *holds);
bool holds_has(const struct holds *holds, uint64_t node);
/* Does nothing to one that is full. */
void holds_add(struct holds *holds, uint64_t node);
/* Takes account of a FUSE request and its reply, each from its header on. */
void holds_follow(struct holds *holds, struct reader request, struct reader reply);
