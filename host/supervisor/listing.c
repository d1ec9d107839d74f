/*
 * listing.c - pages of a team's sandboxes. A cursor is a place in the order, not a count,
 * so sandboxes that start or end between pages make no other repeat or go missing.
 * Runs in: supervisor.
 */
#include "listing.h"

#include <string.h>

#include "handlers.h"
#include "template.h"

struct match {
	struct control_cursor place; /* first, so that matches compare as cursors */
	const struct sandbox *sandbox;
};

int listing_compare(const void *left, const void *right)
{
	const struct control_cursor *a = left, *b = right;

	if (a->started_ms != b->started_ms)
		return a->started_ms < b->started_ms ? -1 : 1;
	return strcmp(a->id, b->id);
}

static bool has_entry(const struct buf *metadata, const char *wanted)
{
	struct reader r = buf_reader(metadata);

	for (uint32_t left = reader_u32(&r); left; left--)
		if (strcmp(reader_text(&r), wanted) == 0)
			return true;
	return false;
}

static bool passes(const struct sandbox *sandbox, const struct control_list *list,
		   struct text_list metadata)
{
	const struct control_sandbox *info = &sandbox->record.info;

	if (info->started_ms < list->started_after_ms ||
	    (*list->template &&
	     !template_is_named(info->template_id, info->template_name, list->template)))
		return false;
	for (uint32_t i = 0; i < metadata.count; i++)
		if (!has_entry(&sandbox->profile.parts[PART_METADATA],
			       reader_text(&metadata.items)))
			return false;
	return true;
}

static bool is_past_cursor(const struct control_cursor *place, const struct control_list *list)
{
	int order = listing_compare(place, &list->after);

	return !*list->after.id || (list->ascending ? order > 0 : order < 0);
}

static struct control_cursor place_of(const struct sandbox *sandbox)
{
	struct control_cursor place = { .started_ms = sandbox->record.info.started_ms };

	TEXT_COPY(place.id, sandbox->record.info.id);
	return place;
}

bool listing_has(const struct control_list *list, struct text_list metadata,
		 const struct sandbox *sandbox)
{
	const struct control_cursor place = place_of(sandbox);

	return is_past_cursor(&place, list) && passes(sandbox, list, metadata);
}

struct control_reply listing_item(const struct sandbox *sandbox)
{
	struct control_reply item = { .sandbox = sandbox_describe(sandbox) };

	memset(item.sandbox.access_token, 0, TOKEN_SIZE);
	memset(item.sandbox.traffic_token, 0, TOKEN_SIZE);
	return item;
}

static size_t collect(const struct call *call, enum sandbox_state state, struct text_list metadata,
		      struct match *matches)
{
	size_t count = 0;

	SANDBOX_EACH(sandbox, state)
		if (strcmp(sandbox->record.team, call->key.team_id) == 0 &&
		    listing_has(&call->request.list, metadata, sandbox))
			matches[count++] = (struct match){ place_of(sandbox), sandbox };
	return count;
}

int listing_call(struct call *call, struct error *err)
{
	AUTO_FREE struct match *matches = xcalloc(
		sandbox_count(SB_RUNNING) + sandbox_count(SB_PAUSED) + sandbox_count(SB_RESUMING),
		sizeof(*matches));
	struct control_list *list = &call->request.list;
	const struct text_list metadata = reader_list(&call->tail);
	struct control_reply end = { .page.more = false };
	size_t count = 0;

	TEXT_SEAL(list->template);
	TEXT_SEAL(list->after.id);
	if (!reader_done(&call->tail) || list->limit < 1 || list->limit > CONTROL_PAGE_MAX)
		return fail(err, ERR_INVALID, "the list's limit or its filter is malformed");
	if (list->states & LIST_RUNNING)
		count += collect(call, SB_RUNNING, metadata, matches);
	if (list->states & LIST_PAUSED) {
		count += collect(call, SB_PAUSED, metadata, matches + count);
		count += collect(call, SB_RESUMING, metadata, matches + count);
	}
	qsort(matches, count, sizeof(*matches), listing_compare);
	for (size_t i = 0; i < MIN(count, list->limit); i++) {
		const struct match *match = &matches[list->ascending ? i : count - 1 - i];
		struct control_reply item = listing_item(match->sandbox);
		AUTO_BUF struct buf tail = profile_describe(&match->sandbox->profile);

		call_item(call, &item, &tail);
		end.page.next = match->place;
	}
	end.page.more = count > list->limit;
	call_done(call, &end, NULL, -1);
	return 0;
}
