/*
 * stored.h - calls about a stored sandbox (holding.h) of which this node has no copy.
 * For the event loop's thread. As handlers do, these give -1 or see to it that there is an answer.
 */
#pragma once

#include "call.h"
#include "node/holding.h"
#include "node/placement.h"

/* Fills in a sandbox that is in no list. Free its profile, even after a failure. */
int stored_open(const struct etcd_entry *entry, struct sandbox *sandbox, struct error *err);
/* What its next node must have. It points into both. */
struct wish stored_wish(const struct etcd_entry *entry, const struct sandbox *sandbox,
			bool from_disk);

/* Whether the call can be carried out only where its files are. */
bool stored_needs_files(const struct call *call, const struct sandbox *sandbox);
/* For a call that does not. */
int stored_answer(struct call *call, const struct etcd_entry *entry, const struct sandbox *sandbox,
		  struct error *err);
/* Fetches it, becomes its keeper, and then dispatches the call again. */
int stored_adopt(struct call *call, const struct sandbox *sandbox, struct error *err);
/* If that is in progress, it takes the call, to dispatch it afterwards. */
bool stored_defer(struct call *call, const char *id);
/* Whether it is being fetched for a drain, and so is running as far as its owner knows. */
bool stored_is_arriving(const char *id);
