/*
 * routing.h - which node carries out a call. For the event loop's thread.
 *
 * The node that api asked decides. One that it passes a call to never passes it further: it carries
 * it out, or says CONTROL_ELSEWHERE, and the first one decides again.
 *
 * The first three are for dispatch.c. They give 1 if they have taken the call, 0 if it is to go on
 * here, and -1 to fail it.
 */
#pragma once

#include "call.h"

/* Before its key is checked. */
int routing_prepare(struct call *call, struct error *err);
/* After that. */
int routing_direct(struct call *call, struct error *err);
/* It has failed here, with nothing done: for want of news from etcd, say, or of room. */
int routing_reconsider(struct call *call, const struct error *failure);

/* The node that it was passed to has done nothing. */
void routing_take_back(struct call *call, const char *node, const struct error *why,
		       bool is_unreachable);
