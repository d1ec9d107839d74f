/*
 * gather.c - joining the answers of all nodes.
 * Runs in: supervisor.
 */
#include "node/gather.h"

#include <stdio.h>
#include <string.h>

#include "handlers.h"
#include "lib/clock.h"
#include "listing.h"
#include "node/mirror.h"
#include "node/peer.h"
#include "node/ration.h"
#include "node/stored.h"

#define BUILDS_MAX 4096

struct item {
	struct control_cursor place;
	struct control_reply reply;
	struct buf tail;
};

struct gathering {
	struct call *call; /* NULL once it has gone its way */
	size_t unanswered;
	struct error failure;
	bool has_more, is_known;
	uint32_t arrivals;
	struct item **items; /* of a list, as they are to be sent; of the rest, the newest first */
	size_t count, max;
};

struct inquiry {
	struct question question;
	struct gathering *gathering;
	bool is_dispensable;
};

static void item_free(struct item *item)
{
	buf_free(&item->tail);
	free(item);
}

static int order_of(const struct call *call, const struct item *a, const struct item *b)
{
	const int order = listing_compare(&a->place, &b->place);

	return call->request.op == OP_SANDBOX_LIST && call->request.list.ascending ? order : -order;
}

/* Takes over `item`. A sandbox on its way between nodes may come twice; where it runs counts. */
static void keep(struct gathering *gathering, struct item *item)
{
	struct item **items = gathering->items;
	size_t at = 0;

	while (at < gathering->count && order_of(gathering->call, item, items[at]) > 0)
		at++;
	if (at < gathering->count && order_of(gathering->call, item, items[at]) == 0) {
		const bool is_better = !item->reply.sandbox.paused;

		item_free(is_better ? items[at] : item);
		items[at] = is_better ? item : items[at];
		return;
	}
	memmove((void *)(items + at + 1), (void *)(items + at),
		(gathering->count++ - at) * sizeof(void *));
	items[at] = item;
	if (gathering->count > gathering->max) {
		item_free(items[--gathering->count]);
		gathering->has_more = true;
	}
}

/* Builds and events of one millisecond stay in the order in which they came. */
static void add(struct gathering *gathering, const struct control_reply *reply, struct reader tail)
{
	const uint32_t op = gathering->call->request.op;
	struct item *item = xcalloc(1, sizeof(*item));

	item->reply = *reply;
	item->place.started_ms = op == OP_SANDBOX_LIST ? reply->sandbox.started_ms
				 : op == OP_BUILD_LIST ? reply->template.created_ms
						       : reply->event.time_ms;
	if (op == OP_SANDBOX_LIST)
		memcpy(item->place.id, reply->sandbox.id, sizeof(item->place.id) - 1);
	else
		snprintf(item->place.id, sizeof(item->place.id), "%08x", gathering->arrivals++);
	buf_add(&item->tail, tail.at, tail.left);
	keep(gathering, item);
}

static void list_stored(struct gathering *gathering, const struct sandbox *sandbox,
			const char *keeper)
{
	struct reader filter = gathering->call->tail;
	AUTO_BUF struct buf tail = profile_describe(&sandbox->profile);
	struct control_reply reply = listing_item(sandbox);

	TEXT_COPY(reply.sandbox.node, keeper);
	if (listing_has(&gathering->call->request.list, reader_list(&filter), sandbox))
		add(gathering, &reply, buf_reader(&tail));
}

/* Their keepers may be lost, or may be handing them over. */
static void search_stored(struct gathering *gathering)
{
	struct call *call = gathering->call;
	const bool is_list = call->request.op == OP_SANDBOX_LIST;

	if (is_list && !(call->request.list.states & LIST_PAUSED))
		return;
	MIRROR_EACH(entry, KIND_SANDBOX) {
		const struct berth berth = holding_read(entry);
		struct sandbox sandbox;
		struct error ignored;
		bool is_sound;

		if (!berth.is_stored || (is_list && strcmp(berth.team, call->key.team_id) != 0))
			continue;
		is_sound = stored_open(entry, &sandbox, &ignored) == 0;
		if (is_sound && is_list)
			list_stored(gathering, &sandbox, berth.node);
		else if (is_sound && access_is_signed(call, &sandbox))
			TEXT_COPY(call->request.open.id, entry->name);
		profile_free(&sandbox.profile);
	}
}

static void send_items(struct gathering *gathering)
{
	struct control_reply end = { .page.more = gathering->has_more };
	struct call *call = gathering->call;

	for (size_t i = 0; i < gathering->count; i++) {
		const bool is_list = call->request.op == OP_SANDBOX_LIST;
		struct item *item = gathering->items[is_list ? i : gathering->count - 1 - i];

		call_item(call, &item->reply, &item->tail);
		end.page.next = item->place;
	}
	call_done(call, &end, NULL, -1);
}

static void conclude_search(struct gathering *gathering)
{
	struct call *call = gathering->call;

	search_stored(gathering);
	if (*call->request.open.id) {
		dispatch(call);
		return;
	}
	/* That it is wrong is the last thing to be believed. */
	access_fail_search(*gathering->failure.text ? &(struct error){ 0 } : &gathering->failure);
	call_fail(call, &gathering->failure);
}

static void conclude_events(struct gathering *gathering)
{
	const char *cause = gathering->failure.text;
	struct control_reply gap = { .event = { .time_ms = clock_wall_ms(),
						.actor = ACTOR_SYSTEM,
						.action = "log.incomplete" } };

	if (!gathering->is_known) {
		gathering->call->route.is_gathered = true;
		dispatch(gathering->call);
		return;
	}
	memcpy(gap.event.detail, cause, strnlen(cause, sizeof(gap.event.detail) - 1));
	if (*cause)
		add(gathering, &gap, reader_of(NULL, 0));
	send_items(gathering);
}

static void conclude(struct gathering *gathering)
{
	const uint32_t op = gathering->call->request.op;

	if (op == OP_SANDBOX_LIST)
		search_stored(gathering);
	if (op == OP_SANDBOX_OPEN_SIGNED)
		conclude_search(gathering);
	else if (op == OP_SANDBOX_EVENTS)
		conclude_events(gathering);
	else if (*gathering->failure.text)
		call_fail(gathering->call, &gathering->failure);
	else
		send_items(gathering);
}

static void count_answer(struct gathering *gathering)
{
	if (--gathering->unanswered)
		return;
	if (gathering->call)
		conclude(gathering);
	for (size_t i = 0; i < gathering->count; i++)
		item_free(gathering->items[i]);
	free((void *)gathering->items);
	free(gathering);
}

static void take_answer(struct inquiry *inquiry, struct control_reply *reply)
{
	struct gathering *gathering = inquiry->gathering;
	struct call *call = gathering->call;

	if (reply->kind != CONTROL_DONE) {
		if (!inquiry->is_dispensable &&
		    (call->request.op != OP_SANDBOX_EVENTS || reply->error.kind != ERR_NOT_FOUND))
			gathering->failure = reply->error;
	} else if (call->request.op != OP_SANDBOX_OPEN_SIGNED) {
		gathering->is_known = true;
		gathering->has_more |= reply->page.more;
	} else if (*reply->sandbox.id) {
		TEXT_SEAL(reply->sandbox.id);
		TEXT_COPY(call->request.open.id, reply->sandbox.id);
		gathering->call = NULL;
		dispatch(call);
	}
}

static void on_reply(struct question *question, struct control_reply *reply, struct reader tail,
		     UNUSED int fd)
{
	struct inquiry *inquiry = CONTAINER_OF(question, struct inquiry, question);
	struct gathering *gathering = inquiry->gathering;

	if (reply->kind == CONTROL_ITEM) {
		if (gathering->call)
			add(gathering, reply, tail);
		return;
	}
	if (gathering->call)
		take_answer(inquiry, reply);
	free(inquiry);
	count_answer(gathering);
}

static void ask(struct gathering *gathering, const struct node *node)
{
	const bool is_empty =
		node->record.is_drained && !node->report.pinned && !fleet_is_own(node);
	struct inquiry *inquiry;

	if (!fleet_is_own(node) && (node->record.is_lost || (is_empty && !node->live_revision)))
		return;
	inquiry = xcalloc(1, sizeof(*inquiry));
	*inquiry = (struct inquiry){ { .hear = on_reply }, gathering, is_empty };
	gathering->unanswered++;
	peer_ask(&inquiry->question, node, &gathering->call->request, gathering->call->tail, -1);
}

void gather_start(struct call *call)
{
	const uint32_t op = call->request.op;
	struct gathering *gathering;

	if (!ration_admit(call, &call->key))
		return;
	gathering = xcalloc(1, sizeof(*gathering));
	gathering->call = call;
	gathering->unanswered = 1;
	gathering->max = op == OP_SANDBOX_LIST	   ? MIN(call->request.list.limit, CONTROL_PAGE_MAX)
			 : op == OP_BUILD_LIST	   ? BUILDS_MAX
			 : op == OP_SANDBOX_EVENTS ? EVENTS_KEPT
						   : 0;
	gathering->items = (struct item **)xcalloc(gathering->max + 1, sizeof(void *));
	if (op == OP_SANDBOX_LIST) {
		TEXT_SEAL(call->request.list.template);
		TEXT_SEAL(call->request.list.after.id);
		search_stored(gathering); /* before and after, as one may be resumed in between */
	}
	for (size_t i = 0; i < fleet_count(); i++)
		ask(gathering, fleet_at(i));
	count_answer(gathering);
}
