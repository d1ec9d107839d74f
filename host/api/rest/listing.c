/*
 * listing.c - lists of a team's sandboxes: a page at a time on /v2, all at once on the plain route.
 * Trusts: the supervisor's answers, and nothing in a request.
 */
#include "bytes.h"
#include "handlers.h"
#include "metadata.h"
#include "text.h"

struct listing {
	struct control_request message;
	struct buf metadata; /* to match */
};

static void listing_release(void *state)
{
	buf_free(&((struct listing *)state)->metadata);
}

/* The SDKs encode each name and value, encode the "a=b&c=d" of those, and put that in the query. */
static int read_metadata(const char *filter, struct buf *out, struct error *err)
{
	AUTO_FREE char *joined = url_decode(filter, strlen(filter), true, err);
	__attribute__((cleanup(pairs_free))) struct pairs wanted = { 0 };

	if (!joined || url_parse_query(joined, &wanted, err) < 0)
		return fail_wrap(err, "metadata");
	buf_u32(out, (uint32_t)wanted.count);
	PAIRS_EACH(pair, &wanted)
		metadata_add(out, pair.name, pair.value);
	if (out->len > CONTROL_METADATA_MAX)
		return fail(err, ERR_INVALID, "metadata is over the limit of %lu bytes",
			    CONTROL_METADATA_MAX);
	return 0;
}

static int read_states(const struct pairs *query, uint8_t *wanted, struct error *err)
{
	PAIRS_EACH(pair, query) {
		AUTO_FREE char *states = xstrdup(pair.value);
		char *rest = states;

		if (strcasecmp(pair.name, "state") != 0 || !*states)
			continue;
		for (const char *state; (state = strsep(&rest, ","));)
			if (strcmp(state, "running") != 0 && strcmp(state, "paused") != 0)
				return fail(err, ERR_INVALID,
					    "state must be running, paused or both, not \"%.32s\"",
					    state);
	}
	if (pairs_has_word(query, "state", "running"))
		*wanted |= LIST_RUNNING;
	if (pairs_has_word(query, "state", "paused"))
		*wanted |= LIST_PAUSED;
	return 0;
}

/* A token is "<start time>-<id>" of the last sandbox on the page before. */
static int read_cursor(const char *token, struct control_cursor *cursor, struct error *err)
{
	size_t len = strcspn(token, "-");

	if (*token && (!text_to_number(token, len, UINT64_MAX, &cursor->started_ms) ||
		       !token[len] || !TEXT_COPY(cursor->id, token + len + 1) || !*cursor->id))
		return fail(err, ERR_INVALID, "nextToken is not one that this server gave");
	return 0;
}

static int read_page(const struct request *req, struct control_list *list, struct error *err)
{
	const char *order = pairs_text(&req->query, "order");
	uint64_t limit = CONTROL_PAGE_MAX;

	if (request_query_number(req, "limit", 1, CONTROL_PAGE_MAX, &limit, err) < 0)
		return -1;
	list->limit = (uint32_t)limit;
	list->ascending = strcmp(order, "asc") == 0;
	if (*order && !list->ascending && strcmp(order, "desc") != 0)
		return fail(err, ERR_INVALID, "order must be asc or desc");
	return read_cursor(pairs_text(&req->query, "nextToken"), &list->after, err);
}

/* A filter that was skipped would list more than was asked for, to a caller that may kill it all.
 */
static int read_query(struct request *req, uint8_t default_states, struct error *err)
{
	static const char *const names[] = { "limit",	     "metadata", "nextToken", "order",
					     "startedAfter", "state",	 "template",  NULL };
	struct listing *listing = request_state_new(req, sizeof(*listing), listing_release);
	struct control_list *list = &listing->message.list;
	const char *since = pairs_text(&req->query, "startedAfter");

	listing->message = request_message(req, OP_SANDBOX_LIST);
	if (*since && !text_to_time(since, &list->started_after_ms))
		return fail(err, ERR_INVALID, "startedAfter must be an RFC 3339 time");
	if (!TEXT_COPY(list->template, pairs_text(&req->query, "template")))
		return fail(err, ERR_INVALID, "template is over the limit of %d bytes",
			    NAME_SIZE - 1);
	if (request_query_only(req, names, err) < 0 || read_page(req, list, err) < 0 ||
	    read_metadata(pairs_text(&req->query, "metadata"), &listing->metadata, err) < 0 ||
	    read_states(&req->query, &list->states, err) < 0)
		return -1;
	if (!list->states)
		list->states = default_states;
	return 0;
}

static void add_items(struct request *req, const struct answer *answer)
{
	struct reader items = buf_reader(&answer->items), tail;
	struct control_reply item;

	while (control_next_item(&items, &item, &tail))
		reply_item(req, sandboxes_describe_listed(&item.sandbox, tail));
}

static int on_only_page(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	const struct control_cursor *next = &answer->reply.page.next;
	AUTO_FREE char *token = xasprintf("%lu-%s", next->started_ms, next->id);

	if (answer->reply.page.more)
		reply_header(req, "x-next-token", token);
	add_items(req, answer);
	return reply_end_items(req, "]");
}

static step_fn ask_next_page;

static int on_page(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	struct listing *listing = req->state;

	add_items(req, answer);
	if (!answer->reply.page.more)
		return reply_end_items(req, "]");
	listing->message.list.after = answer->reply.page.next;
	req->step = ask_next_page;
	return 0;
}

static int ask_next_page(struct request *req, UNUSED struct error *err)
{
	const struct listing *listing = req->state;

	if (!reply_has_room(req))
		return 0;
	return request_ask(req, &listing->message, &listing->metadata, on_page);
}

static int begin(struct request *req, bool is_paged, uint8_t default_states, struct error *err)
{
	const struct listing *listing;

	if (read_query(req, default_states, err) < 0)
		return -1;
	listing = req->state;
	buf_u8(&req->reply.body, '[');
	return request_ask(req, &listing->message, &listing->metadata,
			   is_paged ? on_only_page : on_page);
}

int listing_v1(struct request *req, struct error *err)
{
	return begin(req, pairs_get(&req->query, "limit") != NULL, LIST_RUNNING, err);
}

int listing_v2(struct request *req, struct error *err)
{
	return begin(req, true, LIST_RUNNING | LIST_PAUSED, err);
}
