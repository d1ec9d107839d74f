/*
 * sandbox.h - a sandbox's life. For the event loop's thread only.
 *
 *   PREPARING -> POOLED -> CLAIMING -> RUNNING <-> PAUSED, by way of RESUMING
 *                          LAUNCHING -> RUNNING, or INSPECTING
 *
 * One from a template is restored before anyone asks for it, and a create claims it
 * (claim.h). Any other is launched from a saved machine (launch.h). From any state it can go to
 * STOPPING. It can be found by its id while it is RUNNING, PAUSED or RESUMING.
 */
#pragma once

#include "event.h"
#include "history.h"
#include "job.h"
#include "lib/loop.h"
#include "record.h"
#include "roster.h"
#include "vm.h"

enum sandbox_state {
	SB_NONE,
	SB_PREPARING,
	SB_POOLED,
	SB_CLAIMING,
	SB_LAUNCHING,
	SB_RUNNING,
	SB_PAUSED,
	SB_RESUMING,
	SB_INSPECTING,
	SB_STOPPING,
	SB_DEAD,
	SB_STATE_COUNT
};

enum sandbox_event {
	EV_PREPARE,
	EV_CLAIM,
	EV_LAUNCH,
	EV_ADOPT,
	EV_READY,
	EV_INSPECT,
	EV_PAUSE,
	EV_RESUME,
	EV_STOP,
	EV_RELEASED,
	EV_COUNT
};

struct sandbox {
	struct link link; /* among those in its state */
	enum sandbox_state state;
	struct record record; /* first the id; the rest once it has an owner */
	struct profile profile;
	struct history_size history_size;
	struct roster_entry roster;

	/* These three are a job's while it is PREPARING or STOPPING, or has an operation. */
	struct vm vm;
	struct history history;
	struct merge *merge;

	struct operation *operation; /* in progress; see operation.h */
	struct link waiting; /* calls, until that has finished */
	size_t waiting_count;

	char inspector[UUID_SIZE]; /* the team that a throwaway is for */
	struct claim *claim;
	struct mounts *mounts; /* the streams to its volumes, if it has any; see mount.h */
	struct template *template; /* held, if it is from a pool */
	struct job job;
	bool rehearse, is_overdue;
	bool forgets_pause; /* it has resumed, and its stored pause is yet to be deleted */
	bool is_evicted; /* as soon as its operation has finished; see eviction.h */
	bool is_forfeit; /* the cluster no longer has it on this node; see node/holding.h */
	int fatal_signal;
	struct watch reports;
	struct timer deadline, idle;
};

/* Whom its vmm works for: its owner, or whoever asked for a throwaway. */
static inline const char *sandbox_team(const struct sandbox *sandbox)
{
	return *sandbox->inspector ? sandbox->inspector : sandbox->record.team;
}

/* What a paused one counts in the place of its disk. */
static inline uint64_t sandbox_paused_mib(const struct sandbox *sandbox)
{
	return sandbox->record.saved_mib + sandbox->history_size.root_mib;
}

/* Adopts the sandboxes that an earlier supervisor left running, and ends its other vmms. */
void sandbox_setup(void);

/* Gives one in SB_NONE, with a new id and no vmm. */
struct sandbox *sandbox_allocate(void);
/* The only way to change its state. */
void sandbox_step(struct sandbox *sandbox, enum sandbox_event event);
/* Fills in what makes it a team's: the size of `template`, and new tokens. */
void sandbox_assign(struct sandbox *sandbox, const struct control_key *creator,
		    const struct control_template *template, bool private_ports);
struct event_source sandbox_source(const struct sandbox *sandbox, const char *actor, bool is_fault);

/* Listens to its vmm and arms its timers; and stops doing so. */
void sandbox_attend(struct sandbox *sandbox);
void sandbox_ignore(struct sandbox *sandbox);
/* Between operations, so that a stream of them cannot keep its timer from firing. */
void sandbox_meet_deadline(struct sandbox *sandbox);

/* Writes the record of one that has a vmm. */
int sandbox_record(struct sandbox *sandbox, struct error *err);
/* Does that, with a new deadline. A run is what a team's quota on lifetime limits. */
int sandbox_begin_run(struct sandbox *sandbox, uint32_t timeout_s, struct error *err);
int sandbox_set_timeout(struct sandbox *sandbox, uint64_t timeout_ms, const char *actor,
			struct error *err);

/* Puts a vmm that is to be its own on the network. */
int sandbox_bind(const struct sandbox *sandbox, const struct vm *vm, struct error *err);
/* Ends a vmm that it has no more use for, in the background. Its gate is dead at once. */
void sandbox_retire(struct vm *vm);
/* The same for one whose guest is stopped, but after its successor's first moments. */
void sandbox_retire_stopped(struct vm *vm);

/* These three end it; not while it has an operation. `actor` is a key's id. */
void sandbox_stop(struct sandbox *sandbox);
void sandbox_kill(struct sandbox *sandbox, const char *actor, const char *why);
void sandbox_fail(struct sandbox *sandbox, const struct error *cause);

/* Unless `team` is NULL, another team's is not found, in the very same words. */
struct sandbox *sandbox_find(const char *id, const char *team, struct error *err);
/* As sandbox_find(), but one that is paused is not found either, in other words. */
struct sandbox *sandbox_find_running(const char *id, const char *team, struct error *err);
int sandbox_fail_paused(const char *id, struct error *err);
/* Its record's, with its state. */
struct control_sandbox sandbox_describe(const struct sandbox *sandbox);

struct link *sandbox_list(enum sandbox_state state);
size_t sandbox_count(enum sandbox_state state);
/* Those that have not yet taken their share of memory. */
size_t sandbox_count_starting(void);
/* Calls `visit` for each that is the team's: running, paused, or being created. */
void sandbox_each_of(const char *team, void (*visit)(struct sandbox *, void *), void *context);

#define SANDBOX_EACH(item, state) LIST_EACH(item, sandbox_list(state), struct sandbox, link)
