/*
 * sandbox.c - the state machine of a sandbox.
 * Runs in: supervisor. Trusts: no vmm. One that is late, fails or speaks out of turn is ended.
 */
#include "sandbox.h"

#include <inttypes.h>
#include <search.h>
#include <signal.h>
#include <string.h>

#include "claim.h"
#include "disk_rate.h"
#include "lib/clock.h"
#include "lib/log.h"
#include "merge.h"
#include "mount.h"
#include "network.h"
#include "node/membership.h"
#include "operation.h"
#include "pause.h"
#include "secret.h"
#include "slot.h"
#include "standby.h"

static const enum sandbox_state next_state[SB_STATE_COUNT][EV_COUNT] = {
	[SB_NONE] = { [EV_PREPARE] = SB_PREPARING,
		      [EV_LAUNCH] = SB_LAUNCHING,
		      [EV_ADOPT] = SB_RUNNING,
		      [EV_PAUSE] = SB_PAUSED,
		      [EV_STOP] = SB_STOPPING },
	[SB_PREPARING] = { [EV_READY] = SB_POOLED, [EV_STOP] = SB_STOPPING },
	[SB_POOLED] = { [EV_CLAIM] = SB_CLAIMING, [EV_STOP] = SB_STOPPING },
	[SB_CLAIMING] = { [EV_READY] = SB_RUNNING, [EV_STOP] = SB_STOPPING },
	[SB_LAUNCHING] = { [EV_READY] = SB_RUNNING,
			   [EV_INSPECT] = SB_INSPECTING,
			   [EV_STOP] = SB_STOPPING },
	[SB_RUNNING] = { [EV_PAUSE] = SB_PAUSED, [EV_STOP] = SB_STOPPING },
	[SB_PAUSED] = { [EV_RESUME] = SB_RESUMING, [EV_STOP] = SB_STOPPING },
	[SB_RESUMING] = { [EV_READY] = SB_RUNNING, [EV_PAUSE] = SB_PAUSED },
	[SB_INSPECTING] = { [EV_STOP] = SB_STOPPING },
	[SB_STOPPING] = { [EV_RELEASED] = SB_DEAD },
};

#define RETIREMENT_DELAY_MS 100 /* freeing a guest's pages would compete with a first command */

/* A vmm on its way out, whose sandbox lives on. */
struct retiree {
	struct job job;
	struct timer delay;
	struct vm vm;
};

static struct link lists[SB_STATE_COUNT];
static size_t counts[SB_STATE_COUNT];
static void *by_id; /* a tree of the ids within sandboxes that can be found */

static int compare_ids(const void *a, const void *b)
{
	return strcmp(a, b);
}

static bool can_be_found(enum sandbox_state state)
{
	return state == SB_RUNNING || state == SB_PAUSED || state == SB_RESUMING;
}

void sandbox_step(struct sandbox *sandbox, enum sandbox_event event)
{
	enum sandbox_state next = next_state[sandbox->state][event];
	const char *id = sandbox->record.info.id;

	if (next == SB_NONE)
		log_fatal("a sandbox in state %d cannot take event %d", sandbox->state, event);
	if (can_be_found(sandbox->state) && !can_be_found(next))
		tdelete(id, &by_id, compare_ids);
	if (can_be_found(next) && !tsearch(id, &by_id, compare_ids))
		log_fatal("out of memory");
	timer_stop(&sandbox->deadline);
	list_remove(&sandbox->link);
	if (next == SB_PAUSED || next == SB_STOPPING)
		mount_part(sandbox);
	counts[sandbox->state]--;
	sandbox->state = next;
	counts[next]++;
	list_append(&lists[next], &sandbox->link);
	roster_update(sandbox);
}

struct sandbox *sandbox_allocate(void)
{
	struct sandbox *sandbox = xcalloc(1, sizeof(*sandbox));

	sandbox->vm = VM_NONE;
	list_init(&sandbox->link);
	list_init(&sandbox->waiting);
	secret_name(sandbox->record.info.id, SANDBOX_ID_SIZE);
	secret_mark(sandbox->record.info.id);
	counts[SB_NONE]++;
	return sandbox;
}

void sandbox_assign(struct sandbox *sandbox, const struct control_key *creator,
		    const struct control_template *template, bool private_ports)
{
	struct control_sandbox *info = &sandbox->record.info;

	TEXT_COPY(sandbox->record.team, creator->team_id);
	TEXT_COPY(sandbox->record.creator, creator->id);
	TEXT_COPY(info->template_id, template->id);
	TEXT_COPY(info->template_name, template->name);
	info->vcpus = template->vcpus;
	info->memory_mib = template->memory_mib;
	info->disk_mib = template->disk_mib;
	info->private_ports = private_ports;
	secret_hex(info->access_token, TOKEN_SIZE);
	if (private_ports)
		secret_hex(info->traffic_token, TOKEN_SIZE);
}

struct event_source sandbox_source(const struct sandbox *sandbox, const char *actor, bool is_fault)
{
	return (struct event_source){ sandbox->record.team, actor, sandbox->record.info.id,
				      is_fault };
}

static struct network_user network_user_of(const struct sandbox *sandbox, const struct vm *vm)
{
	return (struct network_user){ vm->slot, sandbox->record.team, sandbox->record.info.id,
				      vm->gate, &sandbox->profile.parts[PART_NETWORK] };
}

int sandbox_bind(const struct sandbox *sandbox, const struct vm *vm, struct error *err)
{
	const struct network_user user = network_user_of(sandbox, vm);

	return network_bind(&user, err);
}

static int release_retiree(struct job *job, UNUSED struct error *err)
{
	vm_release(&CONTAINER_OF(job, struct retiree, job)->vm);
	return 0;
}

static void on_retired(struct job *job, UNUSED const struct error *failure)
{
	AUTO_FREE struct retiree *retiree = CONTAINER_OF(job, struct retiree, job);

	slot_give_back(retiree->vm.slot);
}

/* From here on, a new supervisor would end it too. */
static void disown(const struct vm *vm)
{
	record_delete(vm->slot);
	network_unbind(vm->slot);
	vm_shut_gate(vm);
}

static void on_retiring(struct timer *timer)
{
	struct retiree *retiree = CONTAINER_OF(timer, struct retiree, delay);

	vm_kill(&retiree->vm);
	job_start(&retiree->job, release_retiree, on_retired);
}

static struct retiree *take_retiree(struct vm *vm)
{
	struct retiree *retiree = xcalloc(1, sizeof(*retiree));

	disown(vm);
	retiree->vm = *vm;
	*vm = VM_NONE;
	return retiree;
}

void sandbox_retire(struct vm *vm)
{
	on_retiring(&take_retiree(vm)->delay);
}

void sandbox_retire_stopped(struct vm *vm)
{
	timer_start(&take_retiree(vm)->delay, RETIREMENT_DELAY_MS, on_retiring);
}

static int release(struct job *job, struct error *err)
{
	struct sandbox *sandbox = CONTAINER_OF(job, struct sandbox, job);

	if (vm_exists(&sandbox->vm))
		sandbox->fatal_signal = vm_release(&sandbox->vm);
	merge_drop(&sandbox->merge);
	history_delete(&sandbox->history, sandbox->record.info.id);
	return *sandbox->record.saved ? pause_delete(&sandbox->record, err) : 0;
}

static void on_released(struct job *job, const struct error *failure)
{
	struct sandbox *sandbox = CONTAINER_OF(job, struct sandbox, job);

	if (failure)
		log_line("sandbox %s: %s", sandbox->record.info.id, failure->text);
	if (sandbox->fatal_signal == SIGSYS)
		event_emit(sandbox_source(sandbox, ACTOR_SYSTEM, true), "sandbox.violation",
			   "its vmm made a system call that is not allowed");
	sandbox_step(sandbox, EV_RELEASED);
	list_remove(&sandbox->link);
	if (vm_exists(&sandbox->vm))
		slot_give_back(sandbox->vm.slot);
	profile_free(&sandbox->profile);
	template_release(sandbox->template);
	free(sandbox);
}

void sandbox_stop(struct sandbox *sandbox)
{
	sandbox_ignore(sandbox);
	if (vm_exists(&sandbox->vm))
		disown(&sandbox->vm);
	vm_kill(&sandbox->vm);
	sandbox_step(sandbox, EV_STOP);
	job_start(&sandbox->job, release, on_released);
}

void sandbox_kill(struct sandbox *sandbox, const char *actor, const char *why)
{
	event_emit(sandbox_source(sandbox, actor, false), "sandbox.ended", "%s", why);
	sandbox_stop(sandbox);
}

void sandbox_fail(struct sandbox *sandbox, const struct error *cause)
{
	const enum sandbox_state was = sandbox->state;
	const struct error copy = *cause; /* it may be the vm's own */

	event_emit(sandbox_source(sandbox, ACTOR_SYSTEM, true),
		   was == SB_RUNNING ? "sandbox.ended" : "sandbox.failed", "%s", copy.text);
	sandbox_stop(sandbox);
	if (was == SB_PREPARING || was == SB_POOLED || was == SB_CLAIMING)
		claim_lost(sandbox, &copy);
}

static void on_deadline(struct timer *timer)
{
	struct sandbox *sandbox = CONTAINER_OF(timer, struct sandbox, deadline);

	if (sandbox->state == SB_PAUSED)
		pause_expire(sandbox);
	else if (sandbox->state == SB_INSPECTING)
		sandbox_stop(sandbox);
	else if (sandbox->state != SB_RUNNING)
		sandbox_fail(sandbox,
			     &(struct error){ ERR_UNAVAILABLE, "its guest gave no answer" });
	else if (sandbox->record.info.lifecycle.auto_pause)
		pause_at_deadline(sandbox);
	else
		sandbox_kill(sandbox, ACTOR_SYSTEM, "its timeout passed");
}

/* The call that was next in line still gets its turn, since it may be one that moves the deadline.
 */
void sandbox_meet_deadline(struct sandbox *sandbox)
{
	const bool was_overdue = sandbox->is_overdue;

	sandbox->is_overdue = sandbox->record.due_ms && sandbox->record.due_ms <= clock_mono_ms();
	if (was_overdue && sandbox->is_overdue && timer_active(&sandbox->deadline))
		on_deadline(&sandbox->deadline);
}

static void on_report(struct watch *watch, UNUSED uint32_t events)
{
	struct sandbox *sandbox = CONTAINER_OF(watch, struct sandbox, reports);
	struct error err;
	int result = vm_receive(&sandbox->vm, &err);

	if (result > 0 && sandbox->state == SB_CLAIMING)
		result = claim_complete(sandbox, &err);
	else if (result > 0)
		result = fail(&err, ERR_INTERNAL, "its vmm answered what was not asked");
	if (result < 0)
		sandbox_fail(sandbox, &err);
	else
		standby_arm(sandbox);
}

void sandbox_attend(struct sandbox *sandbox)
{
	const uint64_t now = clock_mono_ms(), due = sandbox->record.due_ms;
	struct error err;

	if (sandbox->state == SB_RUNNING || sandbox->state == SB_INSPECTING)
		disk_rate_impose(sandbox_team(sandbox), &sandbox->vm);
	if (sandbox->vm.is_broken) {
		sandbox_fail(sandbox, &sandbox->vm.fault);
		return;
	}
	if (vm_exists(&sandbox->vm) && !watch_active(&sandbox->reports) &&
	    watch_start(&sandbox->reports, sandbox->vm.link, EPOLLIN, on_report, &err) < 0) {
		sandbox_fail(sandbox, &err);
		return;
	}
	if (due)
		timer_start(&sandbox->deadline, MAX(due, now) - now, on_deadline);
	if (sandbox->state == SB_RUNNING)
		mount_join(sandbox);
	standby_arm(sandbox);
}

void sandbox_ignore(struct sandbox *sandbox)
{
	watch_stop(&sandbox->reports);
	timer_stop(&sandbox->deadline);
	timer_stop(&sandbox->idle);
}

int sandbox_record(struct sandbox *sandbox, struct error *err)
{
	return record_write(sandbox->vm.slot, &sandbox->record, &sandbox->profile, err);
}

static int record_timeout(struct sandbox *sandbox, struct record record, uint64_t timeout_ms,
			  struct error *err)
{
	record.due_ms = clock_mono_ms() + timeout_ms;
	record.info.end_ms = clock_wall_ms() + timeout_ms;
	record.timeout_s = (uint32_t)(timeout_ms / 1000);
	if (record_write(sandbox->vm.slot, &record, &sandbox->profile, err) < 0)
		return -1;
	sandbox->record = record;
	return 0;
}

static bool guards_interpreter(const struct profile *profile)
{
	struct text_list env = profile_list(profile, PART_ENV);

	for (uint32_t i = 0; i < env.count; i++)
		if (strcmp(reader_text(&env.items), TEMPLATE_GUARD_VARIABLE) == 0)
			return true;
	return false;
}

int sandbox_begin_run(struct sandbox *sandbox, uint32_t timeout_s, struct error *err)
{
	struct record record = sandbox->record;

	record.born_ms = clock_mono_ms();
	if (!*record.info.traffic_token && guards_interpreter(&sandbox->profile))
		secret_hex(record.info.traffic_token, TOKEN_SIZE);
	if (!record.info.started_ms)
		record.info.started_ms = clock_wall_ms();
	return record_timeout(sandbox, record, timeout_s * 1000UL, err);
}

int sandbox_set_timeout(struct sandbox *sandbox, uint64_t timeout_ms, const char *actor,
			struct error *err)
{
	if (record_timeout(sandbox, sandbox->record, timeout_ms, err) < 0)
		return -1;
	if (!sandbox->operation)
		timer_start(&sandbox->deadline, timeout_ms, on_deadline);
	event_emit(sandbox_source(sandbox, actor, false), "sandbox.timeout",
		   "it ends in %" PRIu64 " s", timeout_ms / 1000);
	return 0;
}

static int greet_adopted(struct operation *operation, struct error *err)
{
	struct sandbox *sandbox = operation->sandbox;

	if (vm_await(&sandbox->vm, err) < 0)
		vm_break(&sandbox->vm, err);
	return history_load(&sandbox->history, sandbox->record.info.id, err);
}

/* A vmm with no record was pooled, starting or stopping: nobody knows of it. */
static void adopt(uint32_t slot)
{
	static const struct operation_type adoption = { greet_adopted, .leaves_guest_alone = true };
	struct sandbox *sandbox = sandbox_allocate();
	struct network_user user;
	struct error err;
	bool recorded = record_read(slot, &sandbox->record, &sandbox->profile, &err) == 0;

	sandbox->record.saved[0] = '\0'; /* pause_setup() deletes what is left of it */
	sandbox->vm = VM_IN_SLOT(slot);
	sandbox->vm.meter = VM_METER_UNKNOWN;
	slot_mark_taken(slot);
	if (vm_adopt(&sandbox->vm, &err) < 0)
		vm_break(&sandbox->vm, &err);
	if (!recorded) {
		sandbox_stop(sandbox);
		return;
	}
	sandbox_step(sandbox, EV_ADOPT);
	user = network_user_of(sandbox, &sandbox->vm);
	if (!sandbox->vm.is_broken && network_adopt(&user, &err) < 0)
		vm_break(&sandbox->vm, &err);
	operation_start(operation_new(sizeof(struct operation), &adoption, sandbox, NULL));
}

void sandbox_setup(void)
{
	for (size_t i = 0; i < SB_STATE_COUNT; i++)
		list_init(&lists[i]);
	slot_each_used(adopt);
}

struct sandbox *sandbox_find(const char *id, const char *team, struct error *err)
{
	char **found = (char **)tfind(id, &by_id, compare_ids);
	struct sandbox *sandbox =
		found ? CONTAINER_OF(*found, struct sandbox, record.info.id) : NULL;

	if (sandbox && (!team || strcmp(sandbox->record.team, team) == 0))
		return sandbox;
	error_set(err, ERR_NOT_FOUND, "sandbox %s was not found: it has ended, or never existed",
		  id);
	return NULL;
}

int sandbox_fail_paused(const char *id, struct error *err)
{
	return fail(err, ERR_NOT_FOUND,
		    "sandbox %s was not found running: it is paused, and connecting resumes it",
		    id);
}

struct sandbox *sandbox_find_running(const char *id, const char *team, struct error *err)
{
	struct sandbox *sandbox = sandbox_find(id, team, err);

	if (!sandbox || sandbox->state == SB_RUNNING)
		return sandbox;
	sandbox_fail_paused(id, err);
	return NULL;
}

struct control_sandbox sandbox_describe(const struct sandbox *sandbox)
{
	struct control_sandbox info = sandbox->record.info;

	info.paused = sandbox->state != SB_RUNNING;
	info.standby = sandbox->vm.asleep;
	if (!*info.node)
		TEXT_COPY(info.node, membership_node());
	return info;
}

struct link *sandbox_list(enum sandbox_state state)
{
	return &lists[state];
}

size_t sandbox_count(enum sandbox_state state)
{
	return counts[state];
}

size_t sandbox_count_starting(void)
{
	return counts[SB_PREPARING] + counts[SB_LAUNCHING] + counts[SB_RESUMING];
}

void sandbox_each_of(const char *team, void (*visit)(struct sandbox *, void *), void *context)
{
	static const enum sandbox_state owned[] = { SB_PREPARING, SB_CLAIMING, SB_LAUNCHING,
						    SB_RUNNING,	  SB_PAUSED,   SB_RESUMING };

	for (size_t i = 0; i < ARRAY_LEN(owned); i++)
		SANDBOX_EACH(sandbox, owned[i])
			if (strcmp(sandbox->record.team, team) == 0)
				visit(sandbox, context);
}
