/*
 * egress.h - running a team's `egress`. We hold its listeners, and start it when a guest has sent
 * something to one: so a team that sends nothing has no process, and while a dead one is replaced,
 * connections wait and nothing passes. For the event loop's thread only.
 */
#pragma once

#include "lib/egress_protocol.h"
#include "lib/list.h"

struct egress;

struct egress_hooks {
	/* It has started: send it all that it must know. */
	void (*brief)(void *owner);
	/* The record's texts are sealed, but are its word alone. */
	void (*recorded)(void *owner, uint32_t peer, struct control_flow *flow);
};

/* Embedded in whoever waits. */
struct egress_waiter {
	struct link link;
	uint32_t serial;
	void (*done)(struct egress_waiter *);
};

/* Ends those that an earlier supervisor started. It blocks. */
int egress_setup(const struct egress_hooks *hooks, struct error *err);

struct egress *egress_new(uint32_t team_number, const char *team, void *owner, struct error *err);
/* Ends it, then calls `gone`. It calls no hook meanwhile. */
void egress_free(struct egress *egress, void (*gone)(void *owner));
/* One that has been idle for a while is ended. */
void egress_set_idle(struct egress *egress, bool idle);

/* Does nothing if it is not running. `tail` may be NULL. */
void egress_send(struct egress *egress, const struct egress_order *order, const struct buf *tail);
/* Calls `done` once all that was sent is in force, or it has died; maybe before returning. */
void egress_await(struct egress *egress, struct egress_waiter *waiter,
		  void (*done)(struct egress_waiter *));
/* Takes the records that it has sent so far. */
void egress_drain(struct egress *egress);
