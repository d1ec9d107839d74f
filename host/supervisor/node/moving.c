/*
 * moving.c - a move is an ordinary pause and a resume, with calls held in between. One that no node
 * takes is resumed here, and if even that fails, all is tried again until the sandbox's deadline.
 * Runs in: supervisor. If that ends during a move, the sandbox stays paused.
 */
#include "node/moving.h"

#include <string.h>

#include "attachment.h"
#include "build.h"
#include "handlers.h"
#include "lib/clock.h"
#include "node/mirror.h"
#include "node/peer.h"
#include "node/sharing.h"
#include "node/stored.h"
#include "node/whereabouts.h"
#include "operation.h"
#include "pause.h"
#include "usage.h"

#define MOVES_MAX 4 /* at once */
#define RETRY_MS 30000
#define RESCUE_MS 5000

struct move {
	struct link link, waiting;
	size_t waiting_count;
	enum { PAUSING, OFFERED, GOING_BACK, STRANDED } stage;
	char id[SANDBOX_ID_SIZE], saved[UUID_SIZE];
	uint64_t due_ms, rescue_ms;

	struct wish wish;
	char labels[LABELS_SIZE], source[NAME_SIZE]; /* which that points to */
	size_t refusals;

	struct sharing_waiter shared;
	struct question question;
	struct mirror_waiter synced;
};

static struct link moves = { &moves, &moves };
static struct error problem;
static uint64_t retry_ms;
static struct timer soon;

int moving_check(struct error *err)
{
	if (!*problem.text)
		return 0;
	*err = problem;
	return fail_wrap(err, "the drain is held up");
}

static void hold_up(const struct error *cause)
{
	problem = *cause;
	retry_ms = clock_mono_ms() + RETRY_MS;
}

/* It mounts a volume, or no other node has its labels. */
static bool is_pinned(const struct sandbox *sandbox)
{
	const char *labels = placement_labels_of(profile_list(&sandbox->profile, PART_METADATA));

	for (size_t i = 0; i < fleet_count() && !holding_is_pinned(sandbox); i++)
		if (!fleet_is_own(fleet_at(i)) &&
		    placement_has_labels(&fleet_at(i)->candidate, labels))
			return false;
	return true;
}

bool moving_has_checkpoints(const struct sandbox *sandbox)
{
	return sandbox->history_size.others_mib > 0;
}

static bool has_mappings(const struct sandbox *sandbox)
{
	const struct attachment *attachment =
		vm_exists(&sandbox->vm) ? attachment_of_slot(sandbox->vm.slot) : NULL;

	return attachment && attachment_request(attachment)->mapping_count;
}

void moving_count(struct node_report *report)
{
	SANDBOX_EACH(sandbox, SB_RUNNING) {
		const bool stays = is_pinned(sandbox);

		report->pinned += stays;
		report->checkpointed += !stays && moving_has_checkpoints(sandbox);
		report->mapped += !stays && has_mappings(sandbox);
	}
	SANDBOX_EACH(sandbox, SB_PAUSED) {
		report->pinned += holding_is_pinned(sandbox);
		report->checkpointed +=
			!holding_is_pinned(sandbox) && moving_has_checkpoints(sandbox);
	}
}

static void release_calls(struct move *move)
{
	while (move->waiting_count)
		dispatch(operation_dequeue(&move->waiting, &move->waiting_count));
}

static void finish(struct move *move)
{
	list_remove(&move->link);
	release_calls(move);
	free(move);
}

static void on_synced(struct mirror_waiter *waiter, UNUSED const struct error *failure)
{
	finish(CONTAINER_OF(waiter, struct move, synced));
}

static void on_answer(struct question *question, struct control_reply *reply, struct reader tail,
		      int fd);

/* One that is not stored can be resumed only by the node that holds it. */
static const struct node *choose_next(struct move *move)
{
	const struct etcd_entry *entry = mirror_find(KIND_SANDBOX, move->id);
	const bool is_stored = entry && holding_read(entry).is_stored;
	const struct node *holder = is_stored ? NULL : whereabouts_of(move->id);
	struct node *node = NULL;
	struct error err;

	if (is_stored && move->refusals < PLACEMENT_TRIES) {
		node = fleet_place(&move->wish, &err);
		if (!node && !move->refusals)
			hold_up(&err);
	}
	move->stage = node ? OFFERED : GOING_BACK;
	if (!node)
		return holder && !holder->record.is_lost ? holder : fleet_own();
	placement_charge(&node->candidate, &move->wish);
	return node;
}

static void hand_over(struct move *move)
{
	struct control_request request = { .op = OP_PEER_RESUME, .relay.is_chosen = true };
	const struct node *node = choose_next(move);
	AUTO_BUF struct buf tail = { 0 };

	if (!node) {
		finish(move);
		return;
	}
	TEXT_COPY(request.sandbox.id, move->id);
	request.sandbox.timeout_s = pause_seconds_until(move->due_ms);
	buf_text(&tail, move->saved);
	move->question.hear = on_answer;
	peer_ask(&move->question, node, &request, buf_reader(&tail), -1);
}

/* Meanwhile it is a paused sandbox like any other. */
static void strand(struct move *move, const struct error *cause)
{
	hold_up(cause);
	error_wrap(&problem, "sandbox %s is paused, as no node can resume it", move->id);
	move->stage = STRANDED;
	move->rescue_ms = clock_mono_ms() + RESCUE_MS;
	move->refusals = 0;
	memset(move->wish.refused, 0, sizeof(move->wish.refused));
	release_calls(move);
}

/* To ask another is safe whatever became of this request: the entry decides who has it. */
static void on_answer(struct question *question, struct control_reply *reply,
		      UNUSED struct reader tail, UNUSED int fd)
{
	struct move *move = CONTAINER_OF(question, struct move, question);

	if (reply->kind == CONTROL_ITEM)
		return;
	if (reply->kind == CONTROL_DONE && move->stage == OFFERED) {
		problem = (struct error){ 0 };
		retry_ms = 0;
	}
	if (reply->kind == CONTROL_DONE ||
	    (move->stage == GOING_BACK && reply->error.kind == ERR_NOT_FOUND)) {
		move->synced.done = on_synced;
		mirror_sync(&move->synced);
	} else if (move->stage == GOING_BACK) {
		strand(move, &reply->error);
	} else {
		hold_up(&reply->error);
		TEXT_COPY(move->wish.refused[move->refusals], question->node);
		move->refusals++;
		hand_over(move);
	}
}

static void on_shared(struct sharing_waiter *waiter, const struct error *failure)
{
	if (failure)
		hold_up(failure);
	hand_over(CONTAINER_OF(waiter, struct move, shared));
}

static void share(struct move *move)
{
	struct error ignored;
	const struct sandbox *sandbox = sandbox_find(move->id, NULL, &ignored);

	if (sandbox && sandbox->operation)
		return;
	if (!sandbox || sandbox->state != SB_PAUSED) {
		finish(move);
		return;
	}
	TEXT_COPY(move->saved, sandbox->record.saved);
	move->stage = OFFERED;
	move->shared.done = on_shared;
	sharing_await(sandbox, &move->shared);
}

static void on_soon(UNUSED struct timer *timer)
{
	LIST_EACH(move, &moves, struct move, link)
		if (move->stage == PAUSING)
			share(move);
		else if (move->stage == STRANDED && clock_mono_ms() >= move->due_ms)
			finish(move);
		else if (move->stage == STRANDED && clock_mono_ms() >= move->rescue_ms)
			hand_over(move);
}

void moving_advance(void)
{
	if (!list_empty(&moves))
		timer_start(&soon, 0, on_soon);
}

static struct move *find(const char *id)
{
	LIST_EACH(move, &moves, struct move, link)
		if (strcmp(move->id, id) == 0)
			return move;
	return NULL;
}

bool moving_has(const char *id)
{
	const struct move *move = find(id);

	return move && move->stage != STRANDED;
}

bool moving_defer(struct call *call, const char *id)
{
	struct move *move = find(id);
	struct error err;

	if (call->request.op == OP_PEER_RESUME || !moving_has(id))
		return false;
	if (operation_queue(&move->waiting, &move->waiting_count, call, &err) < 0)
		call_fail(call, &err);
	return true;
}

static void on_unpaused(UNUSED struct sandbox *sandbox, const struct error *cause)
{
	hold_up(cause);
}

/* A pause ends its connections, so none is made in vain. */
static int check_prospect(const struct sandbox *sandbox, struct error *err)
{
	struct wish wish = stored_wish(NULL, sandbox, false);
	const struct node *node = fleet_place(&wish, err);

	if (node && !placement_has_room(&node->candidate, &wish))
		return fail(err, ERR_EXHAUSTED,
			    "no other node has room for a sandbox of %u MiB and %u vCPUs",
			    wish.memory_mib, wish.vcpus);
	return node ? 0 : -1;
}

static void begin(struct sandbox *sandbox)
{
	struct move *move = xcalloc(1, sizeof(*move));

	TEXT_COPY(move->id, sandbox->record.info.id);
	move->due_ms = sandbox->record.due_ms;
	move->wish = stored_wish(NULL, sandbox, false);
	TEXT_COPY(move->labels, move->wish.labels);
	TEXT_COPY(move->source, move->wish.source);
	move->wish.labels = move->labels;
	move->wish.source = move->source;
	list_init(&move->waiting);
	list_append(&moves, &move->link);
	event_emit(sandbox_source(sandbox, ACTOR_SYSTEM, false), "sandbox.moving",
		   "node %s is being drained%s%s", membership->node,
		   moving_has_checkpoints(sandbox) ? "; its checkpoints do not move" : "",
		   has_mappings(sandbox) ? "; its mapped ports will be on its next node" : "");
	pause_unasked(sandbox, on_unpaused);
}

bool moving_tick(void)
{
	const struct node *own = fleet_own();
	size_t left = sandbox_count(SB_CLAIMING) + sandbox_count(SB_LAUNCHING) +
		      sandbox_count(SB_RESUMING);
	size_t moving = 0;

	moving_advance();
	LIST_EACH(move, &moves, struct move, link)
		moving++;
	if (!own || !own->record.is_draining) {
		problem = moving ? problem : (struct error){ 0 };
		retry_ms = 0;
		return false;
	}
	SANDBOX_EACH(sandbox, SB_PREPARING)
		left += sandbox->claim != NULL;
	SANDBOX_EACH(sandbox, SB_RUNNING) {
		if (is_pinned(sandbox))
			continue;
		left++;
		if (moving == MOVES_MAX || sandbox->operation || find(sandbox->record.info.id) ||
		    clock_mono_ms() < retry_ms || mirror_check(&problem) < 0 ||
		    usage_admit_capture(NULL, &problem) < 0 ||
		    check_prospect(sandbox, &problem) < 0)
			continue;
		begin(sandbox);
		moving++;
	}
	BUILD_EACH(build)
		left += build->info.status == BUILD_BUILDING;
	if (!left && !moving)
		problem = (struct error){ 0 };
	return !left && !moving && !sharing_count_unshared();
}

/* One that comes back had its room here a moment ago. */
int moving_call_resume(struct call *call, struct error *err)
{
	struct sandbox *sandbox = sandbox_find(call->request.sandbox.id, NULL, err);
	struct reader tail = call->tail;

	if (!sandbox)
		return -1;
	if (sandbox->operation)
		return operation_defer(sandbox, call, err);
	if (sandbox->state == SB_RUNNING ||
	    strcmp(sandbox->record.saved, reader_text(&tail)) != 0) {
		call_done(call, NULL, NULL, -1); /* that pause is over */
		return 0;
	}
	if (!find(sandbox->record.info.id) &&
	    usage_admit_guest(sandbox->record.info.memory_mib, err) < 0)
		return -1;
	pause_undo(sandbox, call,
		   call->arrived_ns / 1000000 + call->request.sandbox.timeout_s * 1000UL);
	return 0;
}
