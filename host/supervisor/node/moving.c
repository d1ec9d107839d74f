/*
 * moving.c - a move is an ordinary pause and an ordinary resume, with calls held in between. One
 * that is cut short leaves a paused sandbox; one that no node takes is resumed here. Runs in:
 * supervisor.
 */
#include "node/moving.h"

#include <string.h>

#include "build.h"
#include "handlers.h"
#include "lib/clock.h"
#include "node/census.h"
#include "node/mirror.h"
#include "node/peer.h"
#include "node/sharing.h"
#include "node/stored.h"
#include "operation.h"
#include "pause.h"
#include "usage.h"

#define MOVES_MAX 4 /* at once */
#define WAITING_MAX 128 /* for one sandbox */
#define RETRY_MS 30000
#define TIMEOUT_MIN_S 1

struct move {
	struct link link, waiting;
	size_t waiting_count;
	char id[SANDBOX_ID_SIZE];
	uint32_t timeout_s;
	bool is_pausing, is_going_back;
	size_t refusals;
	char refused[PLACEMENT_TRIES][NODE_ID_SIZE];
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

static bool is_pinned(const struct sandbox *sandbox)
{
	const char *labels = placement_labels_of(profile_list(&sandbox->profile, PART_METADATA));

	for (size_t i = 0; i < fleet_count() && !holding_is_pinned(sandbox); i++)
		if (!fleet_is_own(fleet_at(i)) &&
		    placement_has_labels(&fleet_at(i)->candidate, labels))
			return false;
	return true;
}

uint32_t moving_count_pinned(void)
{
	uint32_t count = 0;

	SANDBOX_EACH(sandbox, SB_RUNNING)
		count += is_pinned(sandbox);
	SANDBOX_EACH(sandbox, SB_PAUSED)
		count += holding_is_pinned(sandbox);
	return count;
}

static struct node *choose(const struct sandbox *sandbox, const struct move *move,
			   struct error *err)
{
	struct wish wish = stored_wish(NULL, sandbox, false);
	struct node *node;

	if (move)
		memcpy(wish.refused, move->refused, sizeof(wish.refused));
	node = fleet_place(&wish, err);
	if (node && move)
		placement_charge(&node->candidate, &wish);
	return node;
}

static void finish(struct move *move)
{
	list_remove(&move->link);
	LIST_EACH(call, &move->waiting, struct call, link) {
		list_remove(&call->link);
		dispatch(call);
	}
	free(move);
}

static void on_synced(struct mirror_waiter *waiter, UNUSED const struct error *failure)
{
	finish(CONTAINER_OF(waiter, struct move, synced));
}

static void on_answer(struct question *question, struct control_reply *reply, struct reader tail,
		      int fd);

/* With a `failure` that led here, it goes back to this node if no other is left. */
static void hand_over(struct move *move, const struct error *failure, bool may_go_on)
{
	struct control_request request = { .op = OP_PEER_RESUME, .relay.is_chosen = true };
	struct error err;
	const struct sandbox *sandbox = sandbox_find(move->id, NULL, &err);
	const struct node *node = sandbox && may_go_on && move->refusals < PLACEMENT_TRIES
					  ? choose(sandbox, move, &err)
					  : NULL;

	if (!node) {
		hold_up(failure ? failure : &err);
		move->is_going_back = true;
		node = fleet_own();
	}
	if (!node) {
		finish(move);
		return;
	}
	TEXT_COPY(request.sandbox.id, move->id);
	request.sandbox.timeout_s = move->timeout_s;
	move->question.hear = on_answer;
	peer_ask(&move->question, node, &request, reader_of(NULL, 0), -1);
}

/* To ask another is safe whatever became of this request: the entry decides who has it. */
static void on_answer(struct question *question, struct control_reply *reply,
		      UNUSED struct reader tail, UNUSED int fd)
{
	struct move *move = CONTAINER_OF(question, struct move, question);

	if (reply->kind == CONTROL_ITEM)
		return;
	if (reply->kind == CONTROL_DONE || move->is_going_back) {
		if (!move->is_going_back)
			problem = (struct error){ 0 };
		move->synced.done = on_synced;
		mirror_sync(&move->synced);
		return;
	}
	TEXT_COPY(move->refused[move->refusals], question->node);
	move->refusals++;
	hand_over(move, &reply->error, true);
}

static void on_shared(struct sharing_waiter *waiter, const struct error *failure)
{
	hand_over(CONTAINER_OF(waiter, struct move, shared), failure, !failure);
}

static void on_soon(UNUSED struct timer *timer)
{
	LIST_EACH(move, &moves, struct move, link) {
		struct error err;
		const struct sandbox *sandbox = sandbox_find(move->id, NULL, &err);

		if (!move->is_pausing || (sandbox && sandbox->operation))
			continue;
		move->is_pausing = false;
		move->shared.done = on_shared;
		if (sandbox && sandbox->state == SB_PAUSED)
			sharing_await(sandbox, &move->shared);
		else
			finish(move);
	}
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

bool moving_defer(struct call *call, const char *id)
{
	struct move *move = call->request.op == OP_PEER_RESUME ? NULL : find(id);

	if (move && move->waiting_count++ < WAITING_MAX)
		list_append(&move->waiting, &call->link);
	else if (move)
		call_fail(call,
			  &(struct error){ ERR_EXHAUSTED,
					   "too many requests are waiting for this sandbox" });
	return move != NULL;
}

static void on_unpaused(UNUSED struct sandbox *sandbox, const struct error *cause)
{
	hold_up(cause);
}

static void begin(struct sandbox *sandbox)
{
	const uint64_t now = clock_mono_ms(), due = sandbox->record.due_ms;
	struct move *move = xcalloc(1, sizeof(*move));

	TEXT_COPY(move->id, sandbox->record.info.id);
	move->timeout_s = (uint32_t)MAX((MAX(due, now) - now + 999) / 1000, TIMEOUT_MIN_S);
	move->is_pausing = true;
	list_init(&move->waiting);
	list_append(&moves, &move->link);
	pause_unasked(sandbox, on_unpaused);
}

bool moving_tick(void)
{
	const struct node *own = fleet_own();
	size_t left = sandbox_count(SB_CLAIMING) + sandbox_count(SB_LAUNCHING) +
		      sandbox_count(SB_RESUMING);
	size_t moving = 0;

	moving_advance();
	if (!own || !own->record.is_draining) {
		problem = (struct error){ 0 };
		retry_ms = 0;
		return false;
	}
	LIST_EACH(move, &moves, struct move, link)
		moving++;
	SANDBOX_EACH(sandbox, SB_RUNNING) {
		if (is_pinned(sandbox))
			continue;
		left++;
		if (moving == MOVES_MAX || sandbox->operation || find(sandbox->record.info.id) ||
		    clock_mono_ms() < retry_ms || mirror_check(&problem) < 0 ||
		    usage_admit_capture(NULL, &problem) < 0 || !choose(sandbox, NULL, &problem))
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

int moving_call_resume(struct call *call, struct error *err)
{
	struct sandbox *sandbox = sandbox_find(call->request.sandbox.id, NULL, err);

	if (!sandbox)
		return -1;
	if (sandbox->operation)
		return operation_defer(sandbox, call, err);
	if (sandbox->state == SB_RUNNING) {
		call_done(call, NULL, NULL, -1);
		return 0;
	}
	census_forgive(sandbox->record.team, &sandbox->record.info);
	return pause_resume(sandbox, call, call->request.sandbox.timeout_s, false, false, err);
}
