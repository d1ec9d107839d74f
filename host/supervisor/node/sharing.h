/*
 * sharing.h - putting this node's paused sandboxes in S3 and etcd, where any node can take them.
 * For the event loop's thread.
 *
 * A pause is always made on the node's own disk first, so it needs neither. Sharing follows, and is
 * tried until it works.
 */
#pragma once

#include "call.h"
#include "sandbox.h"

/* Embedded in whoever waits. */
struct sharing_waiter {
	struct link link;
	/* `failure` is NULL once it is stored, or no longer paused here. */
	void (*done)(struct sharing_waiter *waiter, const struct error *failure);
};

/* Nothing is shared until this is true: a sandbox's team and secrets must go first. */
void sharing_allow(bool may_share);
/* Begins with some that nobody is waiting for. */
void sharing_tick(void);
/* Goes on with those whose sandbox was busy. */
void sharing_advance(void);

/* For a paused one. `done` is never called from within this. */
void sharing_await(const struct sandbox *sandbox, struct sharing_waiter *waiter);
/* Answers a pause, once it is shared. On an appliance that is alone, that is at once. */
void sharing_answer_pause(struct call *call, const struct sandbox *sandbox);

uint32_t sharing_count_unshared(void);
/* Fails with the cause if the last try did. */
int sharing_check(struct error *err);
