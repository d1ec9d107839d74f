/*
 * checkpoint_calls.c - taking, listing and deleting checkpoints, and rolling back to one.
 * Runs in: supervisor.
 */
#include <fcntl.h>
#include <inttypes.h>

#include "handlers.h"
#include "launch.h"
#include "lib/clock.h"
#include "lib/file.h"
#include "node/holding.h"
#include "pause.h"
#include "usage.h"

struct change {
	struct operation operation;
	struct control_checkpoint entry;
	uint32_t head;
};

static struct sandbox *find_running(const struct call *call, struct error *err)
{
	struct sandbox *sandbox = sandbox_find(call->request.checkpoint.id, call->key.team_id, err);

	if (!sandbox || sandbox->state == SB_RUNNING)
		return sandbox;
	error_set(err, ERR_CONFLICT, "sandbox %s is paused: resume it first",
		  sandbox->record.info.id);
	return NULL;
}

static void set_head(struct sandbox *sandbox, uint32_t head)
{
	struct error err;

	sandbox->record.head = head;
	if (sandbox->state == SB_RUNNING && sandbox_record(sandbox, &err) < 0)
		vm_break(&sandbox->vm, &err);
}

/* It is no loss if this fails: the next try removes two. */
static void remove_surplus(struct change *change, uint32_t keep)
{
	struct history *history = &change->operation.sandbox->history;
	struct error ignored;

	for (uint32_t i = history->count, seen = 0; i-- > 0;)
		if (history->entries[i].automatic && ++seen > keep)
			history_remove(history, history->entries[i].number, &change->head,
				       &ignored);
}

static int take(struct operation *operation, struct error *err)
{
	struct change *change = CONTAINER_OF(operation, struct change, operation);
	struct sandbox *sandbox = operation->sandbox;
	struct capture capture = { .flags = CAPTURE_WHOLE | CAPTURE_FREEZE };
	struct path path;
	int result;

	if (operation_open_history(operation, err) < 0)
		return -1;
	if (sandbox->history.count > CHECKPOINTS_MAX)
		return fail(err, ERR_EXHAUSTED, "the sandbox is at its limit of %d checkpoints",
			    CHECKPOINTS_MAX);
	path = history_path(sandbox->record.info.id, sandbox->history.next_number);
	result = operation_capture(operation, &capture, path.text, err);
	change->entry.time_ms = clock_wall_ms();
	operation_release(operation, &capture);
	change->entry.stored_mib = saved_measure_mib(capture.dir_fd, capture.layers_before);
	drop_fd(&capture.dir_fd);
	if (result < 0 || history_add(&sandbox->history, &change->entry, err) < 0) {
		dir_delete(path.text);
		return fail_wrap(err, "no checkpoint was taken");
	}
	change->head = change->entry.number;
	if (change->entry.automatic)
		remove_surplus(change, sandbox->record.info.lifecycle.auto_checkpoints);
	return 0;
}

static void on_taken(struct operation *operation, const struct error *failure)
{
	const struct change *change = CONTAINER_OF(operation, struct change, operation);
	struct control_reply reply = { .checkpoint = change->entry };

	if (failure)
		return;
	set_head(operation->sandbox, change->head);
	event_emit(sandbox_source(operation->sandbox, operation->actor, false),
		   "sandbox.checkpoint", "number %" PRIu32, change->entry.number);
	reply.checkpoint.is_head = true;
	call_done(operation_take_call(operation), &reply, NULL, -1);
}

int checkpoint_take(struct sandbox *sandbox, struct call *call, const char *label, bool automatic,
		    struct error *err)
{
	static const struct operation_type type = { take, on_taken, .leaves_guest_alone = true };
	struct control_checkpoint entry = { .parent = sandbox->record.head,
					    .automatic = automatic };
	struct change *change;

	if (!TEXT_COPY(entry.label, label))
		return fail(err, ERR_INVALID, "the label is over the limit of %d bytes",
			    LABEL_SIZE - 1);
	if (usage_admit_capture(sandbox->record.team, err) < 0)
		return -1;
	change = operation_new(sizeof(*change), &type, sandbox, call);
	change->entry = entry;
	operation_start(&change->operation);
	return 0;
}

int checkpoint_call_create(struct call *call, struct error *err)
{
	struct sandbox *sandbox = find_running(call, err);

	TEXT_SEAL(call->request.checkpoint.label);
	return sandbox ? checkpoint_take(sandbox, call, call->request.checkpoint.label, false, err)
		       : -1;
}

static void on_opened(struct operation *operation, const struct error *failure)
{
	const struct history *history = &operation->sandbox->history;
	struct error ignored;
	uint32_t head = operation->sandbox->record.head;

	if (!history_find(history, head, &ignored))
		head = 0;
	for (uint32_t i = 0; !failure && i < history->count; i++) {
		struct control_reply item = { .checkpoint = history->entries[i] };

		item.checkpoint.is_head = item.checkpoint.number == head;
		call_item(operation->call, &item, NULL);
	}
}

static int start_change(struct call *call, const struct operation_type *type, struct error *err)
{
	struct sandbox *sandbox = sandbox_find(call->request.checkpoint.id, call->key.team_id, err);

	if (!sandbox)
		return -1;
	operation_start(operation_new(sizeof(struct change), type, sandbox, call));
	return 0;
}

int checkpoint_call_list(struct call *call, struct error *err)
{
	static const struct operation_type type = { operation_open_history, on_opened,
						    .leaves_guest_alone = true };

	return start_change(call, &type, err);
}

static int remove_one(struct operation *operation, struct error *err)
{
	struct change *change = CONTAINER_OF(operation, struct change, operation);
	struct sandbox *sandbox = operation->sandbox;
	struct record stored = sandbox->record;
	struct error ignored; /* a head that is gone is read as 0 */

	change->head = stored.head;
	if (holding_claim(sandbox, err) < 0 || operation_open_history(operation, err) < 0 ||
	    history_remove(&sandbox->history, operation->call->request.checkpoint.number,
			   &change->head, err) < 0)
		return -1;
	if (!vm_exists(&sandbox->vm) && change->head != stored.head) {
		stored.head = change->head;
		pause_store(&stored, &sandbox->profile, &ignored);
	}
	return 0;
}

static void on_removed(struct operation *operation, const struct error *failure)
{
	if (failure)
		return;
	set_head(operation->sandbox, CONTAINER_OF(operation, struct change, operation)->head);
	event_emit(sandbox_source(operation->sandbox, operation->actor, false),
		   "checkpoint.deleted", "number %" PRIu32,
		   operation->call->request.checkpoint.number);
}

int checkpoint_call_delete(struct call *call, struct error *err)
{
	static const struct operation_type type = { remove_one, on_removed,
						    .leaves_guest_alone = true };

	return start_change(call, &type, err);
}

int checkpoint_open(struct operation *operation, uint32_t number, struct error *err)
{
	const struct history *history = &operation->sandbox->history;

	if (operation_open_history(operation, err) < 0 || history_check(history, number, err) < 0)
		return -1;
	return saved_open(AT_FDCWD, history_path(history->sandbox, number).text, err);
}

static int open_target(struct launch *launch, struct error *err)
{
	return checkpoint_open(&launch->operation,
			       launch->operation.call->request.checkpoint.number, err);
}

static void on_rolled_back(struct launch *launch, const struct error *failure)
{
	struct operation *operation = &launch->operation;
	const uint32_t number = operation->call->request.checkpoint.number;

	if (failure)
		return;
	set_head(operation->sandbox, number);
	event_emit(sandbox_source(operation->sandbox, operation->actor, false), "sandbox.rollback",
		   "to checkpoint %" PRIu32, number);
	sandbox_call_describe(operation_take_call(operation), operation->sandbox, false);
}

int checkpoint_call_rollback(struct call *call, struct error *err)
{
	struct sandbox *sandbox = find_running(call, err);
	struct launch *launch;

	if (!sandbox)
		return -1;
	launch = launch_new(sizeof(*launch), sandbox, call);
	launch->open_source = open_target;
	launch->is_stranger = call->request.checkpoint.number == 0;
	launch->finish = on_rolled_back;
	launch_start(launch);
	return 0;
}
