/*
 * moving.h - draining this node: each running sandbox is paused, shared, and resumed on another.
 * For the event loop's thread.
 *
 * A sandbox moves with its deadline, and whatever its team's quota has become. Its checkpoints stay
 * behind, and its mapped ports open on the next node's address.
 */
#pragma once

#include "call.h"
#include "node/fleet.h"
#include "sandbox.h"

/* Begins some moves, if the node is being drained. Gives whether nothing that can move is left. */
bool moving_tick(void);
/* Goes on with those whose pause has ended. */
void moving_advance(void);
/* Whether the sandbox is being moved. If so, the second takes the call, to dispatch it afterwards.
 */
bool moving_has(const char *id);
bool moving_defer(struct call *call, const char *id);
/* OP_PEER_RESUME */
int moving_call_resume(struct call *call, struct error *err);

/* Adds to `pinned`, `checkpointed` and `mapped`: what a drain would leave here, drop and change. */
void moving_count(struct node_report *report);
/* Beside number 0. */
bool moving_has_checkpoints(const struct sandbox *sandbox);
/* Fails with the cause while a drain is held up. */
int moving_check(struct error *err);
