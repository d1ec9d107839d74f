/*
 * record.h - what a new supervisor needs to adopt a running sandbox. It is kept under /run, so the
 * program that reads it is always the one that wrote it, and no call here waits for a disk.
 */
#pragma once

#include "lib/buf.h"
#include "lib/control_protocol.h"

struct record {
	struct control_sandbox info;
	char team[UUID_SIZE], creator[UUID_SIZE];
	/* On the monotonic clock, so that setting the date ends no sandbox. */
	uint64_t born_ms, due_ms;
	char idempotency_key[HOST_SIZE];
	uint8_t body_digest[32];
};

/* Replaces the slot's record in one step. */
int record_write(uint32_t slot, const struct record *record, const struct buf *metadata,
		 struct error *err);
int record_read(uint32_t slot, struct record *record, struct buf *metadata, struct error *err);
void record_delete(uint32_t slot);
