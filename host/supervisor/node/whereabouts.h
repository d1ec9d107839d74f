/*
 * whereabouts.h - where a sandbox is, and where a new one is to be. For routing.c, and those that
 * give an int give what its functions do.
 */
#pragma once

#include "call.h"
#include "node/fleet.h"

/* As far as this node knows. NULL if it is here, or on no node. */
const struct node *whereabouts_of(const char *id);

/* For a call that names a sandbox. `settles` is as for forward_to(). */
int whereabouts_follow(struct call *call, bool settles, struct error *err);
/* For OP_SANDBOX_CREATE. */
int whereabouts_place(struct call *call, struct error *err);
/* The same on an appliance that is alone, which has no labels. */
int whereabouts_check_alone(const struct call *call, struct error *err);

/* Tells the node that passed the call on that it is behind the news. */
int whereabouts_send_back(struct call *call, const char *why);
