/*
 * snapshot_calls.c - taking, listing and deleting snapshots.
 * Runs in: supervisor.
 */
#include <string.h>

#include "builtin.h"
#include "handlers.h"
#include "operation.h"
#include "pause.h"
#include "snapshot.h"
#include "usage.h"

struct taking {
	struct operation operation;
	struct snapshot *draft;
};

struct removal {
	struct call *call;
	struct control_snapshot info;
};

static int capture_running(struct taking *taking, bool disk_only, struct error *err)
{
	struct capture capture = { .flags = (disk_only ? CAPTURE_DISK : CAPTURE_WHOLE) |
					    CAPTURE_FREEZE | CAPTURE_SYNC };
	int result = operation_capture(&taking->operation, &capture,
				       snapshot_path(taking->draft).text, err);

	operation_release(&taking->operation, &capture);
	drop_fd(&capture.dir_fd);
	taking->draft->info.disk_synced = capture.synced;
	return result;
}

static int copy_paused(struct taking *taking, bool disk_only, struct error *err)
{
	const struct record *record = &taking->operation.sandbox->record;
	AUTO_FD int saved = pause_open_saved(record, disk_only, err);

	taking->draft->info.disk_synced = record->info.disk_synced;
	return saved < 0 ? -1
			 : saved_copy(saved, snapshot_path(taking->draft).text, disk_only, err);
}

static int take(struct operation *operation, struct error *err)
{
	struct taking *taking = CONTAINER_OF(operation, struct taking, operation);
	const bool disk_only = operation->call->request.capture.disk_only;
	int result = vm_exists(&operation->sandbox->vm) ? capture_running(taking, disk_only, err)
							: copy_paused(taking, disk_only, err);

	if (result < 0 || snapshot_store(taking->draft, err) < 0)
		return fail_wrap(err, "no snapshot was taken");
	return 0;
}

static void on_taken(struct operation *operation, const struct error *failure)
{
	struct snapshot *draft = CONTAINER_OF(operation, struct taking, operation)->draft;

	if (!failure) {
		snapshot_publish(draft);
		event_emit(sandbox_source(operation->sandbox, operation->actor, false),
			   "sandbox.snapshot", "%s; the guest %s", draft->info.id,
			   draft->info.disk_synced ? "flushed its disk"
						   : "did not flush its disk in time");
		call_done(operation_take_call(operation),
			  &(struct control_reply){ .snapshot = draft->info }, NULL, -1);
	}
	snapshot_release(draft);
}

int snapshot_call_create(struct call *call, struct error *err)
{
	static const struct operation_type type = { take, on_taken, .leaves_guest_alone = true };
	struct sandbox *sandbox = sandbox_find(call->request.capture.id, call->key.team_id, err);
	struct snapshot *draft;
	struct taking *taking;

	TEXT_SEAL(call->request.capture.name);
	if (!sandbox || usage_admit_capture(call->key.team_id, err) < 0)
		return -1;
	draft = snapshot_draft(call->key.team_id, call->request.capture.name, err);
	if (!draft)
		return -1;
	TEXT_COPY(draft->info.sandbox, sandbox->record.info.id);
	buf_list(&draft->env, profile_list(&sandbox->profile, PART_ENV));
	buf_add(&draft->network, sandbox->profile.parts[PART_NETWORK].data,
		sandbox->profile.parts[PART_NETWORK].len);
	draft->private_ports = sandbox->record.info.private_ports;
	TEXT_COPY(draft->mask_host, sandbox->record.info.mask_host);
	taking = operation_new(sizeof(*taking), &type, sandbox, call);
	taking->draft = draft;
	operation_start(&taking->operation);
	return 0;
}

int snapshot_call_list(struct call *call, UNUSED struct error *err)
{
	LIST_EACH(snapshot, snapshot_list(), struct snapshot, link)
		if (strcmp(snapshot->team, call->key.team_id) == 0)
			call_item(call, &(struct control_reply){ .snapshot = snapshot->info },
				  NULL);
	call_done(call, NULL, NULL, -1);
	return 0;
}

static void on_deleted(void *context, const struct error *failure)
{
	AUTO_FREE struct removal *removal = context;
	const struct control_key *key = &removal->call->key;

	if (failure) {
		call_fail(removal->call, failure);
		return;
	}
	event_emit((struct event_source){ key->team_id, key->id, removal->info.id, false },
		   "snapshot.deleted", "%s", removal->info.name);
	call_done(removal->call, NULL, NULL, -1);
}

int snapshot_call_delete(struct call *call, struct error *err)
{
	const char *name = call->request.capture.name;
	struct snapshot *snapshot;
	struct removal *removal;
	struct name parts;

	TEXT_SEAL(call->request.capture.name);
	snapshot = snapshot_find(call->key.team_id, name);
	if (!snapshot && name_read(name, "snapshot", &parts, err) == 0 && builtin_has(parts.stem))
		return fail(err, ERR_FORBIDDEN, "a built-in template cannot be deleted");
	if (!snapshot)
		return fail(err, ERR_NOT_FOUND, "snapshot \"%s\" was not found", name);
	removal = xcalloc(1, sizeof(*removal));
	*removal = (struct removal){ call, snapshot->info };
	if (snapshot_delete(snapshot, on_deleted, removal, err) == 0)
		return 0;
	free(removal);
	return -1;
}
