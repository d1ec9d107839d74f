/*
 * operation.c - turns on a sandbox, and what every capture of one begins with.
 * Runs in: supervisor.
 */
#include "operation.h"

#include <fcntl.h>

#include "chain.h"
#include "eviction.h"
#include "handlers.h"
#include "merge.h"
#include "mount.h"
#include "node/holding.h"
#include "pause.h"
#include "template.h"

/* Calls that wait for one sandbox. A few busy ones must not fill a connection of api's. */
#define WAITING_MAX 128
#define WAITING_MAX_IN_CROWD 4
#define CROWD (CONTROL_PENDING_MAX / 4)

static size_t all_waiting;

void *operation_new(size_t size, const struct operation_type *type, struct sandbox *sandbox,
		    struct call *call)
{
	struct operation *operation = xcalloc(1, size);

	*operation = (struct operation){ .type = type, .sandbox = sandbox, .call = call };
	TEXT_COPY(operation->actor, call && *call->key.id ? call->key.id : ACTOR_SYSTEM);
	return operation;
}

struct call *operation_take_call(struct operation *operation)
{
	struct call *call = operation->call;

	operation->call = NULL;
	return call;
}

int operation_queue(struct link *queue, size_t *count, struct call *call, struct error *err)
{
	if (*count >= (all_waiting < CROWD ? WAITING_MAX : WAITING_MAX_IN_CROWD))
		return fail(err, ERR_EXHAUSTED, "%zu requests are already waiting for this sandbox",
			    *count);
	all_waiting++;
	++*count;
	list_append(queue, &call->link);
	return 0;
}

struct call *operation_dequeue(struct link *queue, size_t *count)
{
	struct call *call = LIST_FIRST(queue, struct call, link);

	list_remove(&call->link);
	--*count;
	all_waiting--;
	return call;
}

int operation_defer(struct sandbox *sandbox, struct call *call, struct error *err)
{
	return operation_queue(&sandbox->waiting, &sandbox->waiting_count, call, err);
}

/* One that must wait again goes to the back, and so do all behind it: the order stays. */
static void dispatch_deferred(struct sandbox *sandbox)
{
	for (size_t left = sandbox->waiting_count; left; left--)
		dispatch(operation_dequeue(&sandbox->waiting, &sandbox->waiting_count));
}

bool operation_bars_calls(const struct sandbox *sandbox)
{
	return sandbox->operation &&
	       (sandbox->state != SB_RUNNING || !sandbox->operation->type->leaves_guest_alone);
}

/* With its gates shut, api has new calls wait here, and does not send them to a vmm that ends. */
static int work(struct job *job, struct error *err)
{
	struct operation *operation = CONTAINER_OF(job, struct operation, job);
	struct vm *vm = &operation->sandbox->vm;

	if (!operation->type->leaves_guest_alone && vm_exists(vm))
		vm_replace_gates(vm);
	return operation->type->work(operation, err);
}

static void on_worked(struct job *job, const struct error *failure)
{
	AUTO_FREE struct operation *operation = CONTAINER_OF(job, struct operation, job);
	struct sandbox *sandbox = operation->sandbox;

	sandbox->operation = NULL;
	sandbox->history_size = history_measure(&sandbox->history);
	roster_update(sandbox);
	merge_begin(sandbox->merge);
	if (operation->type->finish)
		operation->type->finish(operation, failure);
	if (operation->call && !failure)
		call_done(operation->call, NULL, NULL, -1);
	else if (operation->call && !holding_reroute(sandbox, operation->call, failure))
		call_fail(operation->call, failure);
	if (!sandbox->operation && sandbox->state != SB_STOPPING)
		sandbox_attend(sandbox);
	sandbox_meet_deadline(sandbox);
	eviction_tidy(sandbox);
	pause_tidy(sandbox);
	holding_tidy(sandbox);
	dispatch_deferred(sandbox);
}

void operation_start(struct operation *operation)
{
	struct sandbox *sandbox = operation->sandbox;

	sandbox_ignore(sandbox);
	sandbox->operation = operation;
	job_start_for(sandbox_team(sandbox), &operation->job, work, on_worked);
}

/* A sandbox from the pool gets a history and a chain only when it first needs them. */
static int open_template(const struct record *record, struct error *err)
{
	int dir = saved_open(AT_FDCWD, template_path(record->template_place).text, err);

	return dir < 0 ? fail_wrap(err, "its template") : dir;
}

int operation_open_history(struct operation *operation, struct error *err)
{
	struct sandbox *sandbox = operation->sandbox;
	const struct record *record = &sandbox->record;
	AUTO_FD int origin = -1;

	if (!sandbox->history.count && history_load(&sandbox->history, record->info.id, err) < 0)
		return -1;
	if (sandbox->history.count)
		return 0;
	origin = *record->saved ? pause_open_saved(record, false, err) : open_template(record, err);
	if (origin < 0)
		return -1;
	if (*record->saved)
		return pause_begin_history(sandbox, origin, false, record->info.started_ms, err);
	return history_begin(&sandbox->history, record->info.id, origin, false,
			     record->info.started_ms, err);
}

static int ensure_chain(const struct sandbox *sandbox, struct error *err)
{
	uint32_t layers;
	AUTO_FD int chain = chain_open(sandbox->vm.slot, &layers, err);
	AUTO_FD int origin = -1;

	if (chain >= 0 || err->kind != ERR_NOT_FOUND)
		return MIN(chain, 0);
	origin = open_template(&sandbox->record, err);
	return origin < 0 ? -1 : chain_start(sandbox->vm.slot, origin, TEMPLATE_LAYERS, err);
}

int operation_capture(struct operation *operation, struct capture *capture, const char *path,
		      struct error *err)
{
	struct sandbox *sandbox = operation->sandbox;
	const struct record *record = &sandbox->record;

	capture->dir_fd = -1;
	if (operation_open_history(operation, err) < 0 || ensure_chain(sandbox, err) < 0 ||
	    merge_tend(&sandbox->merge, sandbox->vm.slot, &record->machine,
		       history_scratch(record->info.id, "merged"), err) < 0)
		return -1;
	capture->dir_fd = saved_make_dir(path, err);
	if (capture->dir_fd < 0 || capture_take(capture, &sandbox->vm, &record->machine, err) < 0)
		return -1;
	if ((capture->flags & CAPTURE_SYNC) && mount_sync(&sandbox->profile, err) < 0)
		capture->is_taken = false;
	return capture->is_taken ? 0 : -1;
}

void operation_release(struct operation *operation, struct capture *capture)
{
	capture_end(capture, &operation->sandbox->vm);
}
