/*
 * sandbox.h - a sandbox's life. For the event loop's thread only.
 *
 *   PREPARING -> POOLED -> CLAIMING -> RUNNING -> STOPPING -> DEAD
 *
 * It is restored and given its identity before anyone asks for it. A create then claims it, which
 * is one message to the guest. It can be found by its id only while it is RUNNING.
 */
#pragma once

#include "job.h"
#include "lib/loop.h"
#include "record.h"
#include "template.h"
#include "vm.h"

enum sandbox_state {
	SB_NONE,
	SB_PREPARING,
	SB_POOLED,
	SB_CLAIMING,
	SB_RUNNING,
	SB_STOPPING,
	SB_DEAD,
	SB_STATE_COUNT
};

struct sandbox;

/* A create that waits for its sandbox. */
struct claim {
	struct text_list env;
	uint32_t timeout_s;
	struct buf network; /* a request, as in network.h */
	void (*done)(struct claim *, struct sandbox *, const struct error *failure);
};

struct sandbox {
	struct link link; /* among those in its state */
	enum sandbox_state state;
	struct record record; /* first the id; the rest once it is claimed */
	struct buf metadata; /* an encoded list */
	struct claim *claim;
	const struct template *template; /* NULL if it was adopted */

	struct vm vm; /* the job's, while it is PREPARING or STOPPING */
	struct job job;
	bool rehearse, adopting;
	int fatal_signal;
	struct watch reports;
	struct timer deadline;
};

/*
 * Adopts the sandboxes that an earlier supervisor left running, and ends its other vmms.
 * `stock_changed` is called when an unclaimed one has become ready, or has been lost.
 */
void sandbox_setup(void (*stock_changed)(bool lost));

/* Starts to restore one. Rehearsing makes that slower, and its first command faster. */
struct sandbox *sandbox_new(const struct template *template, bool rehearse, struct error *err);
/* For one that is PREPARING or POOLED, unclaimed, and has had its record filled in. */
void sandbox_claim(struct sandbox *sandbox, struct claim *claim);

/* These two are for a running one. `actor` is a key's id. */
int sandbox_set_timeout(struct sandbox *sandbox, uint64_t timeout_ms, const char *actor,
			struct error *err);
void sandbox_kill(struct sandbox *sandbox, const char *actor, const char *why);

/* A running one. Unless `team` is NULL, another team's is not found, in the very same words. */
struct sandbox *sandbox_find(const char *id, const char *team, struct error *err);
struct link *sandbox_list(enum sandbox_state state);
size_t sandbox_count(enum sandbox_state state);
/* Calls `visit` for each that is the team's: running, or being created. */
void sandbox_each_of(const char *team, void (*visit)(struct sandbox *, void *), void *context);
struct quota sandbox_usage(const char *team);

#define SANDBOX_EACH(item, state) LIST_EACH(item, sandbox_list(state), struct sandbox, link)
