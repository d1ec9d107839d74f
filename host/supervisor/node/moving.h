/*
 * moving.h - draining this node: each running sandbox is paused, shared, and resumed on another.
 * For the event loop's thread.
 */
#pragma once

#include "call.h"

/* Begins some moves, if the node is being drained. Gives whether nothing that can move is left. */
bool moving_tick(void);
/* Goes on with those whose pause has ended. */
void moving_advance(void);
/* If the sandbox is being moved, this takes the call, to dispatch it afterwards. */
bool moving_defer(struct call *call, const char *id);
/* OP_PEER_RESUME */
int moving_call_resume(struct call *call, struct error *err);

/* Those that a drain leaves here, as they mount volumes or no other node has their labels. */
uint32_t moving_count_pinned(void);
/* Fails with the cause while a drain is held up. */
int moving_check(struct error *err);
