/*
 * gather.c - joining the answers of all nodes.
 * Runs in: supervisor.
 */
#include "node/gather.h"

#include <string.h>

#include "handlers.h"
#include "listing.h"
#include "node/mirror.h"
#include "node/peer.h"
#include "node/stored.h"

#define BUILDS_MAX 4096

struct item {
	struct control_cursor place;
	struct control_reply reply;
	struct buf tail;
};

struct gathering {
	struct call *call; /* NULL once it has been answered */
	size_t unanswered;
	struct error failure;
	bool has_more;
	struct item **items; /* in the order that they are to be sent */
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

	return call->request.op == OP_BUILD_LIST || call->request.list.ascending ? order : -order;
}

/* Takes over `item`. A sandbox on its way between nodes may come twice; where it runs counts. */
static void keep(struct gathering *gathering, struct item *item)
{
	struct item **items = gathering->items;
	size_t at = gathering->count;

	while (at && order_of(gathering->call, item, items[at - 1]) < 0)
		at--;
	if (at && order_of(gathering->call, item, items[at - 1]) == 0) {
		const bool is_better = !item->reply.sandbox.paused;

		item_free(is_better ? items[at - 1] : item);
		items[at - 1] = is_better ? item : items[at - 1];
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

static void add(struct gathering *gathering, const struct control_reply *reply, struct reader tail)
{
	const bool is_build = gathering->call->request.op == OP_BUILD_LIST;
	struct item *item = xcalloc(1, sizeof(*item));

	item->reply = *reply;
	item->place.started_ms = is_build ? reply->template.created_ms : reply->sandbox.started_ms;
	memcpy(item->place.id, is_build ? reply->template.build_id : reply->sandbox.id,
	       sizeof(item->place.id) - 1);
	buf_add(&item->tail, tail.at, tail.left);
	keep(gathering, item);
}

static void add_stored(struct gathering *gathering)
{
	struct call *call = gathering->call;
	struct reader filter = call->tail;
	const struct text_list metadata = reader_list(&filter);

	MIRROR_EACH(entry, KIND_SANDBOX)
	{
		const struct berth berth = holding_read(entry);
		struct sandbox sandbox;
		struct error ignored;

		if (!berth.is_stored || strcmp(berth.team, call->key.team_id) != 0)
			continue;
		if (stored_open(entry, &sandbox, &ignored) == 0 &&
		    listing_has(&call->request.list, metadata, &sandbox)) {
			AUTO_BUF struct buf tail = profile_describe(&sandbox.profile);
			struct control_reply reply = listing_item(&sandbox);

			TEXT_COPY(reply.sandbox.node, berth.node);
			add(gathering, &reply, buf_reader(&tail));
		}
		profile_free(&sandbox.profile);
	}
}

static void conclude(struct gathering *gathering)
{
	struct control_reply end = { .page.more = false };
	struct call *call = gathering->call;
	const bool has_failed = *gathering->failure.text;

	if (call && !has_failed && call->request.op == OP_SANDBOX_LIST &&
	    (call->request.list.states & LIST_PAUSED))
		add_stored(gathering);
	for (size_t i = 0; i < gathering->count; i++) {
		if (call && !has_failed)
			call_item(call, &gathering->items[i]->reply, &gathering->items[i]->tail);
		end.page.next = gathering->items[i]->place;
		item_free(gathering->items[i]);
	}
	end.page.more = gathering->has_more;
	if (call && has_failed)
		call_fail(call, &gathering->failure);
	else if (call)
		call_done(call, &end, NULL, -1);
	free((void *)gathering->items);
	free(gathering);
}

/* That a signature is wrong is the last thing to be believed, as every other node says it too. */
static void note_failure(struct gathering *gathering, const struct error *failure)
{
	if (!*gathering->failure.text || gathering->failure.kind == ERR_UNAUTHENTICATED)
		gathering->failure = *failure;
	if (gathering->call->request.op == OP_SANDBOX_OPEN_SIGNED &&
	    gathering->failure.kind == ERR_UNAVAILABLE)
		gathering->failure.kind = ERR_DEADLINE; /* or api would ask again at once */
}

static void on_reply(struct question *question, struct control_reply *reply, struct reader tail,
		     int fd)
{
	struct inquiry *inquiry = CONTAINER_OF(question, struct inquiry, question);
	struct gathering *gathering = inquiry->gathering;
	struct call *call = gathering->call;

	if (reply->kind == CONTROL_ITEM) {
		if (call && gathering->max)
			add(gathering, reply, tail);
		return;
	}
	if (call && reply->kind != CONTROL_DONE && !inquiry->is_dispensable)
		note_failure(gathering, &reply->error);
	if (call && reply->kind == CONTROL_DONE && call->request.op == OP_SANDBOX_OPEN_SIGNED) {
		call_done(call, reply, NULL, fd);
		gathering->call = NULL;
	} else if (reply->kind == CONTROL_DONE) {
		gathering->has_more |= reply->page.more;
	}
	free(inquiry);
	if (!--gathering->unanswered)
		conclude(gathering);
}

void gather_start(struct call *call)
{
	struct gathering *gathering = xcalloc(1, sizeof(*gathering));

	gathering->call = call;
	if (call->request.op == OP_SANDBOX_LIST) {
		TEXT_SEAL(call->request.list.template);
		TEXT_SEAL(call->request.list.after.id);
		gathering->max = MIN(call->request.list.limit, CONTROL_PAGE_MAX);
	} else if (call->request.op == OP_BUILD_LIST) {
		gathering->max = BUILDS_MAX;
	}
	gathering->items = (struct item **)xcalloc(gathering->max + 1, sizeof(void *));
	FLEET_EACH(node)
	{
		const bool is_empty = node->record.is_drained && !fleet_is_own(node);
		struct inquiry *inquiry;

		if (!fleet_is_own(node) &&
		    (node->record.is_lost || (is_empty && !node->live_revision)))
			continue;
		inquiry = xcalloc(1, sizeof(*inquiry));
		*inquiry = (struct inquiry){ { .hear = on_reply }, gathering, is_empty };
		gathering->unanswered++;
		peer_ask(&inquiry->question, node, &call->request, call->tail, -1);
	}
	if (!gathering->unanswered)
		conclude(gathering);
}
