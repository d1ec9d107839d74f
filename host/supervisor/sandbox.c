/*
 * sandbox.c - the state machine of a sandbox.
 * Runs in: supervisor. Trusts: no vmm. One that is late, fails or speaks out of turn is ended.
 */
#include "sandbox.h"

#include <inttypes.h>
#include <search.h>
#include <signal.h>
#include <string.h>

#include "event.h"
#include "guest.h"
#include "lib/clock.h"
#include "lib/log.h"
#include "network.h"
#include "secret.h"
#include "slot.h"

enum sandbox_event { EV_PREPARE, EV_ADOPT, EV_READY, EV_CLAIM, EV_STOP, EV_RELEASED, EV_COUNT };

static const enum sandbox_state next_state[SB_STATE_COUNT][EV_COUNT] = {
	[SB_NONE] = { [EV_PREPARE] = SB_PREPARING,
		      [EV_ADOPT] = SB_RUNNING,
		      [EV_STOP] = SB_STOPPING },
	[SB_PREPARING] = { [EV_READY] = SB_POOLED, [EV_STOP] = SB_STOPPING },
	[SB_POOLED] = { [EV_CLAIM] = SB_CLAIMING, [EV_STOP] = SB_STOPPING },
	[SB_CLAIMING] = { [EV_READY] = SB_RUNNING, [EV_STOP] = SB_STOPPING },
	[SB_RUNNING] = { [EV_STOP] = SB_STOPPING },
	[SB_STOPPING] = { [EV_RELEASED] = SB_DEAD },
};

static struct link lists[SB_STATE_COUNT];
static size_t counts[SB_STATE_COUNT];
static void *running_by_id; /* a tree of the ids within running sandboxes */
static void (*stock_changed)(bool lost);

static int compare_ids(const void *a, const void *b)
{
	return strcmp(a, b);
}

/* The only place where a state is assigned. */
static void step(struct sandbox *sandbox, enum sandbox_event event)
{
	enum sandbox_state next = next_state[sandbox->state][event];
	const char *id = sandbox->record.info.id;

	if (next == SB_NONE)
		log_fatal("a sandbox in state %d cannot take event %d", sandbox->state, event);
	if (sandbox->state == SB_RUNNING)
		tdelete(id, &running_by_id, compare_ids);
	if (next == SB_RUNNING && !tsearch(id, &running_by_id, compare_ids))
		log_fatal("out of memory");
	timer_stop(&sandbox->deadline);
	list_remove(&sandbox->link);
	counts[sandbox->state]--;
	sandbox->state = next;
	counts[next]++;
	list_append(&lists[next], &sandbox->link);
}

static struct event_source source_of(const struct sandbox *sandbox, const char *actor,
				     bool is_fault)
{
	return (struct event_source){ sandbox->record.team, actor, sandbox->record.info.id,
				      is_fault };
}

static int release(struct job *job, UNUSED struct error *err)
{
	struct sandbox *sandbox = CONTAINER_OF(job, struct sandbox, job);

	sandbox->fatal_signal = vm_release(&sandbox->vm);
	return 0;
}

static void on_released(struct job *job, UNUSED const struct error *failure)
{
	struct sandbox *sandbox = CONTAINER_OF(job, struct sandbox, job);

	if (sandbox->fatal_signal == SIGSYS)
		event_emit(source_of(sandbox, ACTOR_SYSTEM, true), "sandbox.violation",
			   "its vmm made a system call that is not allowed");
	step(sandbox, EV_RELEASED);
	list_remove(&sandbox->link);
	slot_give_back(sandbox->vm.slot);
	buf_free(&sandbox->metadata);
	free(sandbox);
}

static void stop(struct sandbox *sandbox)
{
	record_delete(sandbox->vm.slot); /* from here on, a new supervisor would end it too */
	network_unbind(sandbox->vm.slot);
	watch_stop(&sandbox->reports);
	step(sandbox, EV_STOP);
	job_start(&sandbox->job, release, on_released);
}

static void finish_claim(struct sandbox *sandbox, const struct error *failure)
{
	struct claim *claim = sandbox->claim;

	sandbox->claim = NULL;
	claim->done(claim, sandbox, failure);
}

static void stop_for_fault(struct sandbox *sandbox, const struct error *cause)
{
	bool was_running = sandbox->state == SB_RUNNING;
	struct error failure;

	event_emit(source_of(sandbox, ACTOR_SYSTEM, true),
		   was_running ? "sandbox.ended" : "sandbox.failed", "%s", cause->text);
	/* Whatever a vmm or a guest called it, the caller's request was not at fault. */
	error_set(&failure, cause->kind == ERR_EXHAUSTED ? ERR_EXHAUSTED : ERR_UNAVAILABLE,
		  "the sandbox did not start: %s", cause->text);
	stop(sandbox);
	if (sandbox->claim)
		finish_claim(sandbox, &failure);
	else if (!was_running)
		stock_changed(true);
}

void sandbox_kill(struct sandbox *sandbox, const char *actor, const char *why)
{
	event_emit(source_of(sandbox, actor, false), "sandbox.ended", "%s", why);
	stop(sandbox);
}

static void on_deadline(struct timer *timer)
{
	struct sandbox *sandbox = CONTAINER_OF(timer, struct sandbox, deadline);

	if (sandbox->state == SB_RUNNING)
		sandbox_kill(sandbox, ACTOR_SYSTEM, "its timeout passed");
	else
		stop_for_fault(sandbox,
			       &(struct error){ ERR_UNAVAILABLE, "its guest gave no answer" });
}

static void arm_timeout(struct sandbox *sandbox)
{
	uint64_t now = clock_mono_ms();

	timer_start(&sandbox->deadline, MAX(sandbox->record.due_ms, now) - now, on_deadline);
}

static int record_timeout(struct sandbox *sandbox, uint64_t timeout_ms, struct error *err)
{
	struct record record = sandbox->record;

	record.due_ms = clock_mono_ms() + timeout_ms;
	record.info.end_ms = clock_wall_ms() + timeout_ms;
	if (sandbox->state == SB_CLAIMING) {
		record.born_ms = record.due_ms - timeout_ms;
		record.info.started_ms = record.info.end_ms - timeout_ms;
	}
	if (record_write(sandbox->vm.slot, &record, &sandbox->metadata, err) < 0)
		return -1;
	sandbox->record = record;
	return 0;
}

int sandbox_set_timeout(struct sandbox *sandbox, uint64_t timeout_ms, const char *actor,
			struct error *err)
{
	if (record_timeout(sandbox, timeout_ms, err) < 0)
		return -1;
	arm_timeout(sandbox);
	event_emit(source_of(sandbox, actor, false), "sandbox.timeout", "it ends in %" PRIu64 " s",
		   timeout_ms / 1000);
	return 0;
}

static int begin_running(struct sandbox *sandbox, struct error *err)
{
	if (record_timeout(sandbox, sandbox->claim->timeout_s * 1000UL, err) < 0)
		return -1;
	step(sandbox, EV_READY);
	arm_timeout(sandbox);
	event_emit(source_of(sandbox, sandbox->record.creator, false), "sandbox.created",
		   "from template %s", sandbox->record.info.template_name);
	finish_claim(sandbox, NULL);
	return 0;
}

static void on_report(struct watch *watch, UNUSED uint32_t events)
{
	struct sandbox *sandbox = CONTAINER_OF(watch, struct sandbox, reports);
	struct error err;
	int result = vm_receive(&sandbox->vm, &err);

	if (result > 0 && sandbox->state == SB_CLAIMING)
		result = begin_running(sandbox, &err);
	else if (result > 0 && sandbox->adopting)
		sandbox->adopting = false;
	else if (result > 0)
		result = fail(&err, ERR_INTERNAL, "its vmm answered what was not asked");
	if (result < 0)
		stop_for_fault(sandbox, &err);
}

static struct network_user network_user_of(const struct sandbox *sandbox)
{
	return (struct network_user){ sandbox->vm.slot, sandbox->record.team,
				      sandbox->record.info.id, sandbox->vm.gate };
}

static int send_configuration(struct sandbox *sandbox, struct error *err)
{
	const struct template *template = sandbox->template;
	AUTO_FREE char *trust = network_trust(sandbox->vm.slot);
	AUTO_BUF struct buf frame =
		guest_configuration(sandbox->record.info.id, template->info.id,
				    template->manifest.machine.user, sandbox->claim->env, trust);

	return vm_send(&sandbox->vm, VMM_TELL_GUEST, &frame, -1, err);
}

static void configure(struct sandbox *sandbox)
{
	const struct network_user user = network_user_of(sandbox);
	struct error err;

	step(sandbox, EV_CLAIM);
	timer_start(&sandbox->deadline, VM_DEADLINE_MS, on_deadline);
	if (network_bind(&user, &sandbox->claim->network, &err) < 0 ||
	    send_configuration(sandbox, &err) < 0)
		stop_for_fault(sandbox, &err);
}

void sandbox_claim(struct sandbox *sandbox, struct claim *claim)
{
	sandbox->claim = claim;
	if (sandbox->state == SB_POOLED)
		configure(sandbox);
}

/* A claim may fill in the record meanwhile, but leaves its id alone. */
static int prepare(struct job *job, struct error *err)
{
	struct sandbox *sandbox = CONTAINER_OF(job, struct sandbox, job);
	const struct template *template = sandbox->template;

	if (vm_restore(&sandbox->vm, &template->manifest, template->dir_fd, err) < 0 ||
	    guest_renew(&sandbox->vm, sandbox->record.info.id, err) < 0)
		return -1;
	return sandbox->rehearse
		       ? guest_rehearse(&sandbox->vm, template->manifest.machine.user, err)
		       : 0;
}

static void on_prepared(struct job *job, const struct error *failure)
{
	struct sandbox *sandbox = CONTAINER_OF(job, struct sandbox, job);
	struct error err;

	if (!failure &&
	    watch_start(&sandbox->reports, sandbox->vm.link, EPOLLIN, on_report, &err) < 0)
		failure = &err;
	if (failure) {
		stop_for_fault(sandbox, failure);
		return;
	}
	step(sandbox, EV_READY);
	if (sandbox->claim)
		configure(sandbox);
	else
		stock_changed(false);
}

static struct sandbox *allocate(uint32_t slot)
{
	struct sandbox *sandbox = xcalloc(1, sizeof(*sandbox));

	sandbox->vm = VM_IN_SLOT(slot);
	list_init(&sandbox->link);
	counts[SB_NONE]++;
	return sandbox;
}

struct sandbox *sandbox_new(const struct template *template, bool rehearse, struct error *err)
{
	struct sandbox *sandbox;
	uint32_t slot;

	if (slot_take(&slot, err) < 0)
		return NULL;
	sandbox = allocate(slot);
	sandbox->template = template;
	sandbox->rehearse = rehearse;
	secret_name(sandbox->record.info.id, SANDBOX_ID_SIZE);
	step(sandbox, EV_PREPARE);
	job_start(&sandbox->job, prepare, on_prepared);
	return sandbox;
}

/* A vmm with no record was pooled, starting or stopping: nobody knows of it. */
static void adopt(uint32_t slot)
{
	struct sandbox *sandbox = allocate(slot);
	struct error err;
	bool recorded = record_read(slot, &sandbox->record, &sandbox->metadata, &err) == 0;
	bool reached = vm_adopt(&sandbox->vm, &err) == 0;
	const struct network_user user = network_user_of(sandbox);

	slot_mark_taken(slot);
	if (!recorded) {
		stop(sandbox);
		return;
	}
	sandbox->adopting = true;
	step(sandbox, EV_ADOPT);
	arm_timeout(sandbox);
	if (!reached || network_adopt(&user, &err) < 0 ||
	    watch_start(&sandbox->reports, sandbox->vm.link, EPOLLIN, on_report, &err) < 0)
		stop_for_fault(sandbox, &err);
}

void sandbox_setup(void (*on_stock_changed)(bool lost))
{
	stock_changed = on_stock_changed;
	for (size_t i = 0; i < SB_STATE_COUNT; i++)
		list_init(&lists[i]);
	slot_each_used(adopt);
}

struct sandbox *sandbox_find(const char *id, const char *team, struct error *err)
{
	char **found = (char **)tfind(id, &running_by_id, compare_ids);
	struct sandbox *sandbox =
		found ? CONTAINER_OF(*found, struct sandbox, record.info.id) : NULL;

	if (sandbox && (!team || strcmp(sandbox->record.team, team) == 0))
		return sandbox;
	error_set(err, ERR_NOT_FOUND, "sandbox %s was not found: it has ended, or never existed",
		  id);
	return NULL;
}

struct link *sandbox_list(enum sandbox_state state)
{
	return &lists[state];
}

size_t sandbox_count(enum sandbox_state state)
{
	return counts[state];
}

void sandbox_each_of(const char *team, void (*visit)(struct sandbox *, void *), void *context)
{
	static const enum sandbox_state owned[] = { SB_PREPARING, SB_CLAIMING, SB_RUNNING };

	for (size_t i = 0; i < ARRAY_LEN(owned); i++)
		SANDBOX_EACH(sandbox, owned[i])
			if (strcmp(sandbox->record.team, team) == 0)
				visit(sandbox, context);
}

static void add_usage(struct sandbox *sandbox, void *context)
{
	const struct control_sandbox *info = &sandbox->record.info;
	struct quota *used = context;

	used->sandboxes++;
	used->vcpus += info->vcpus;
	used->memory_mib += info->memory_mib;
	used->disk_mib += info->disk_mib;
}

struct quota sandbox_usage(const char *team)
{
	struct quota used = { 0 };

	sandbox_each_of(team, add_usage, &used);
	return used;
}
