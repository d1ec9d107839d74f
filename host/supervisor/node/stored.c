/*
 * stored.c - answering from an entry, and adopting a sandbox.
 * Runs in: supervisor.
 */
#include "node/stored.h"

#include <string.h>

#include "handlers.h"
#include "lib/file.h"
#include "node/depot.h"
#include "node/membership.h"
#include "node/parcel.h"
#include "node/ration.h"
#include "node/routing.h"
#include "node/rows.h"
#include "operation.h"
#include "pause.h"
#include "usage.h"

#define ADOPTIONS_MAX 256
#define LEFTOVER_POLL_MS 50

struct adoption {
	struct link link, waiting;
	size_t waiting_count;
	char id[SANDBOX_ID_SIZE], team[UUID_SIZE];
	struct job job;
	struct timer timer;
	struct sandbox adopted; /* only its record and its profile */
};

static struct link adoptions = { &adoptions, &adoptions };
static size_t adoption_count;

int stored_open(const struct etcd_entry *entry, struct sandbox *sandbox, struct error *err)
{
	*sandbox = (struct sandbox){ .state = SB_PAUSED, .vm = VM_NONE };
	return record_decode(holding_read(entry).record, &sandbox->record, &sandbox->profile, err);
}

struct wish stored_wish(const struct etcd_entry *entry, const struct sandbox *sandbox,
			bool from_disk)
{
	const struct control_sandbox *info = &sandbox->record.info;
	struct wish wish = { info->vcpus,
			     info->memory_mib,
			     placement_labels_of(profile_list(&sandbox->profile, PART_METADATA)),
			     .source = info->template_id,
			     .origin = "",
			     .affinity = "" };

	if (!from_disk)
		wish.processor = entry ? parcel_read(entry->parcel).processor : processor_own();
	return wish;
}

bool stored_needs_files(const struct call *call, const struct sandbox *sandbox)
{
	const struct control_sandbox *info = &sandbox->record.info;

	switch (call->request.op) {
	case OP_SANDBOX_CONNECT:
		return !call->request.sandbox.only_running;
	case OP_SANDBOX_OPEN:
	case OP_SANDBOX_OPEN_SIGNED:
	case OP_SANDBOX_BEFORE_COMMAND:
		return info->lifecycle.auto_resume && !info->disk_only;
	case OP_SANDBOX_GET:
	case OP_SANDBOX_EVENTS:
	case OP_SANDBOX_TIMEOUT:
	case OP_SANDBOX_KILL:
	case OP_SANDBOX_PAUSE:
	case OP_SANDBOX_PROBE:
	case OP_NETWORK_GET:
	case OP_NETWORK_SET:
	case OP_NETWORK_MAP:
	case OP_NETWORK_LOG:
	case OP_CHECKPOINT_CREATE:
	case OP_CHECKPOINT_ROLLBACK:
		return false;
	default:
		return true;
	}
}

static void on_killed(void *context, const struct error *failure)
{
	struct call *call = context;

	if (failure && failure->kind == ERR_CONFLICT) {
		dispatch(call);
	} else if (failure) {
		call_fail(call, failure);
	} else {
		event_emit((struct event_source){ call->key.team_id, call->key.id,
						  call->request.sandbox.id, false },
			   "sandbox.ended", "it was killed on request");
		call_done(call, NULL, NULL, -1);
	}
}

static void describe(struct call *call, const struct etcd_entry *entry, struct sandbox sandbox)
{
	TEXT_COPY(sandbox.record.info.node, holding_read(entry).node);
	sandbox_call_describe(call, &sandbox, false);
}

int stored_answer(struct call *call, const struct etcd_entry *entry, const struct sandbox *sandbox,
		  struct error *err)
{
	struct proposal proposal = { 0 };

	switch (call->request.op) {
	case OP_SANDBOX_GET:
		describe(call, entry, *sandbox);
		return 0;
	case OP_NETWORK_GET:
		return network_call_describe(call, sandbox, err);
	case OP_NETWORK_SET:
	case OP_NETWORK_MAP:
	case OP_CHECKPOINT_CREATE:
	case OP_CHECKPOINT_ROLLBACK:
		return fail(err, ERR_CONFLICT, "sandbox %s is paused: resume it first",
			    entry->name);
	case OP_SANDBOX_KILL:
		if (!ration_admit(call, &call->key))
			return 0;
		proposal_delete(&proposal, KIND_SANDBOX, entry->name, entry->revision);
		proposal_start(&proposal, on_killed, call);
		return 0;
	case OP_SANDBOX_EVENTS:
	case OP_NETWORK_LOG: /* its past is on the nodes where it ran */
		call_done(call, NULL, NULL, -1);
		return 0;
	case OP_SANDBOX_PAUSE:
		return fail(err, ERR_CONFLICT, "sandbox %s is already paused", entry->name);
	default:
		return sandbox_fail_paused(entry->name, err);
	}
}

static int fail_taken(struct error *err)
{
	return fail(err, ERR_CONFLICT, "another node has just taken it: try again");
}

/* With the turn, its done() comes before the news of whoever takes it next. */
static int store_copy(const struct sandbox *adopted, struct reader encoded, struct error *err)
{
	const struct record *record = &adopted->record;
	AUTO_WIPE struct buf row = { 0 };
	struct db db = db_begin(err);
	AUTO_ENTRY struct etcd_entry *entry = entry_load(&db, KIND_SANDBOX, record->info.id);
	const struct berth berth = entry ? holding_read(entry) : (struct berth){ 0 };

	if (!db.failed && (!berth.is_stored || strcmp(berth.node, membership->node) != 0 ||
			   berth.record.left != encoded.left ||
			   memcmp(berth.record.at, encoded.at, encoded.left) != 0))
		db.failed = fail_taken(err) < 0;
	buf_add(&row, encoded.at, encoded.left);
	db_run(&db, "REPLACE INTO paused VALUES (?, ?, ?)", "ttb", record->info.id, record->team,
	       &row);
	if (!db.failed)
		rows_take_turn();
	return db_commit(&db);
}

/* The files come first: the last keeper drops its copy as soon as it is the keeper no longer. */
static int adopt(struct job *job, struct error *err)
{
	struct adoption *adoption = CONTAINER_OF(job, struct adoption, job);
	AUTO_PROPOSAL struct proposal proposal = { 0 };
	AUTO_ENTRY struct etcd_entry *entry = NULL;
	struct berth berth;

	if (holding_load(adoption->id, &entry, err) < 0)
		return -1;
	if (!entry || !holding_read(entry).is_stored)
		return fail_taken(err);
	berth = holding_read(entry);
	berth.node = membership->node;
	holding_propose(&proposal, adoption->id, entry, &berth, NULL);
	if (stored_open(entry, &adoption->adopted, err) == 0 &&
	    depot_get_parcel(entry->parcel, err) == 0 && proposal_commit(&proposal, err) == 0 &&
	    store_copy(&adoption->adopted, berth.record, err) == 0)
		return 0;
	dir_delete(parcel_read(entry->parcel).place);
	return fail_wrap(err, "paused sandbox %s", adoption->id);
}

/* To an SDK, 409 says that a sandbox is in the state that it asked for. */
static void fail_call(struct call *call, struct error failure)
{
	if (failure.kind == ERR_CONFLICT)
		failure.kind = ERR_UNAVAILABLE;
	call_fail(call, &failure);
}

static void on_adopted(struct job *job, const struct error *failure)
{
	AUTO_FREE struct adoption *adoption = CONTAINER_OF(job, struct adoption, job);

	list_remove(&adoption->link);
	adoption_count--;
	if (failure)
		profile_free(&adoption->adopted.profile);
	else
		event_emit(sandbox_source(pause_install(&adoption->adopted.record,
							&adoption->adopted.profile),
					  ACTOR_SYSTEM, false),
			   "sandbox.moved", "to node %s", membership->node);
	while (adoption->waiting_count) {
		struct call *call = operation_dequeue(&adoption->waiting, &adoption->waiting_count);

		call->request.relay.is_chosen = !failure && call->request.relay.is_chosen;
		if (!failure ||
		    (failure->kind == ERR_CONFLICT && ++call->route.tries <= PLACEMENT_TRIES))
			dispatch(call);
		else if (failure->kind != ERR_EXHAUSTED || !routing_reconsider(call, failure))
			fail_call(call, *failure);
	}
}

/* An earlier copy is deleted by its id, so that must be over first. */
static void begin(struct timer *timer)
{
	struct adoption *adoption = CONTAINER_OF(timer, struct adoption, timer);
	struct error ignored;
	const struct sandbox *earlier = sandbox_find(adoption->id, NULL, &ignored);

	SANDBOX_EACH(sandbox, SB_STOPPING)
		if (strcmp(sandbox->record.info.id, adoption->id) == 0)
			earlier = sandbox;
	if (earlier)
		timer_start(timer, LEFTOVER_POLL_MS, begin);
	else
		job_start_for(adoption->team, &adoption->job, adopt, on_adopted);
}

static struct adoption *find(const char *id)
{
	LIST_EACH(adoption, &adoptions, struct adoption, link)
		if (strcmp(adoption->id, id) == 0)
			return adoption;
	return NULL;
}

bool stored_is_arriving(const char *id)
{
	struct adoption *adoption = find(id);

	if (!adoption)
		return false;
	LIST_EACH(call, &adoption->waiting, struct call, link)
		if (call->request.op == OP_PEER_RESUME)
			return true;
	return false;
}

bool stored_defer(struct call *call, const char *id)
{
	struct adoption *adoption = find(id);
	struct error err;

	if (!adoption)
		return false;
	if (operation_queue(&adoption->waiting, &adoption->waiting_count, call, &err) < 0)
		call_fail(call, &err);
	return true;
}

int stored_adopt(struct call *call, const struct sandbox *sandbox, struct error *err)
{
	struct adoption *adoption;

	if (adoption_count == ADOPTIONS_MAX)
		return fail(err, ERR_EXHAUSTED,
			    "the node is at its limit of %d sandboxes on their way", ADOPTIONS_MAX);
	if (usage_admit_guest(sandbox->record.info.memory_mib, err) < 0)
		return -1;
	adoption = xcalloc(1, sizeof(*adoption));
	TEXT_COPY(adoption->id, sandbox->record.info.id);
	TEXT_COPY(adoption->team, sandbox->record.team);
	list_init(&adoption->waiting);
	list_append(&adoptions, &adoption->link);
	adoption_count++;
	stored_defer(call, adoption->id);
	begin(&adoption->timer);
	return 0;
}
