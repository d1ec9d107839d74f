/*
 * record.h - all that the supervisor knows of a sandbox, beyond its files.
 * A running one's record is kept under /run, for a new supervisor to adopt; no call here waits for
 * a disk. A paused one's is encoded, for the database.
 */
#pragma once

#include "lib/buf.h"
#include "template.h"

#define RECORD_VERSION 1

struct record {
	struct control_sandbox info;
	char team[UUID_SIZE], creator[UUID_SIZE];
	struct builtin_template machine;
	uint32_t timeout_s; /* the last that was asked for */
	char saved[UUID_SIZE]; /* the directory of its pause, for as long as that is stored */
	uint64_t saved_mib;
	uint32_t head; /* the checkpoint that it has run on from */

	/* These are not encoded. */
	char template_place[TEMPLATE_PLACE_SIZE]; /* if it came from a pool */
	/* On the monotonic clock, so that setting the date ends no sandbox. */
	uint64_t born_ms, due_ms;
	char idempotency_key[HOST_SIZE];
	uint8_t body_digest[32];
};

/* What it was asked to be, each part encoded by its own rules. A fork gets a copy. */
enum { PART_METADATA, PART_ENV, PART_NETWORK, PART_MOUNTS, PART_COUNT };
struct profile {
	struct buf parts[PART_COUNT];
};

void profile_free(struct profile *profile);
struct profile profile_copy(const struct profile *profile);
/* For the metadata, the environment and the mounts. */
struct text_list profile_list(const struct profile *profile, int part);
/* Gives the tail of a sandbox's description: its metadata, then its mounts. */
struct buf profile_describe(const struct profile *profile);

/* Replaces the slot's record in one step. */
int record_write(uint32_t slot, const struct record *record, const struct profile *profile,
		 struct error *err);
int record_read(uint32_t slot, struct record *record, struct profile *profile, struct error *err);
/* In one step, so that an id never has two vmms on record. */
int record_move(uint32_t from_slot, uint32_t to_slot, struct error *err);
void record_delete(uint32_t slot);

void record_encode(const struct record *record, const struct profile *profile, struct buf *out);
int record_decode(struct reader r, struct record *record, struct profile *profile,
		  struct error *err);
