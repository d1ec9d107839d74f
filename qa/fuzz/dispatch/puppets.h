/*
 * puppets.h - jailed programs that say whatever the input does. The supervisor starts, kills and
 * reaps each as usual, and must leave none behind, nor wait for one that it has not killed.
 *
 * What one is to say while none of its kind runs is kept for the next. That is how a job, which
 * blocks, gets to hear it. Any target that has puppets has these steps:
 *
 *   I  u8 kind, ...      an importer's report. PROGRESS and FAILED: their structs. DONE: u32
 * layers, u64 files, strings id, digest, manifest, names up to an empty one; config Z  u8 size of
 * the images that importers leave from now on, in halves of a MiB F  u8 op, u16 port, u8 kind of
 * error, strings text, digest, manifest, error; payload a fetcher's request L  bytes             a
 * lookup's struct fetcher_addresses r  u8 kind, bytes    any message, from a puppet of that kind X
 * u8 kind           the oldest of that kind crashes N                    the next cannot be started
 *   H                    from now on a job waits for J, or no longer does
 *   J                    the oldest job does its work
 */
#pragma once

#include "lib/buf.h"

enum puppet_kind {
	PUPPET_EGRESS,
	PUPPET_IMPORTER,
	PUPPET_BUILDER,
	PUPPET_FETCHER,
	PUPPET_LOOKUP,
	PUPPET_KIND_COUNT
};

/* Any may be NULL. */
struct puppet_hooks {
	void (*hear)(enum puppet_kind kind, struct reader message, int fd); /* `fd` may be -1 */
	void (*finish_job)(void); /* in place of jobs_finish() */
	void (*turned)(void); /* after each turn of the loop */
};

/* Once, after appliance_enter(). Without it no program can be started. */
void puppets_setup(const struct puppet_hooks *hooks);

/* `tail` may be NULL. */
void puppets_say(enum puppet_kind kind, const void *head, size_t len, const struct buf *tail);
/* How many have been started, and are neither dead nor killed. */
size_t puppets_count(enum puppet_kind kind);

/* Takes a step if it is one of those above, and then lets the supervisor do what follows. */
void puppets_step(uint8_t op, struct reader args);
void puppets_settle(void);
/* Lets every deadline pass. */
void puppets_wait_out(void);
/* Fails the run if any is left. */
void puppets_end(void);
