/*
 * page.c - pages by place, not by count, so that deleting what one page lists skips nothing.
 * Trusts: the items, and nothing in a request.
 */
#include "page.h"

#include <string.h>

#include "reply.h"
#include "text.h"

struct entry {
	char place[sizeof(struct time_text) +
		   NAME_SIZE]; /* the time and the id: they sort as text */
	json_t *item;
};

static int newest_first(const void *a, const void *b)
{
	return strcmp(((const struct entry *)b)->place, ((const struct entry *)a)->place);
}

static bool is_place(const char *token)
{
	AUTO_FREE char *time = xmemdup(token, strcspn(token, "_"));
	uint64_t unused;

	return strchr(token, '_') && text_to_time(time, &unused);
}

json_t *page_of(struct request *req, const json_t *items, const char *id, struct error *err)
{
	AUTO_FREE struct entry *entries = xcalloc(json_array_size(items) + 1, sizeof(*entries));
	const char *token = pairs_text(&req->query, "nextToken");
	uint64_t limit = CONTROL_PAGE_MAX;
	size_t count = 0;
	json_t *page;

	if (request_query_number(req, "limit", 1, CONTROL_PAGE_MAX, &limit, err) < 0)
		return NULL;
	if (*token && !is_place(token)) {
		error_set(err, ERR_INVALID, "nextToken is not one that this server gave");
		return NULL;
	}
	for (size_t i = 0; i < json_array_size(items); i++) {
		struct entry *entry = &entries[count];

		entry->item = json_array_get(items, i);
		snprintf(entry->place, sizeof(entry->place), "%s_%s",
			 json_string_value(json_object_get(entry->item, "createdAt")),
			 json_string_value(json_object_get(entry->item, id)));
		count += !*token || strcmp(entry->place, token) < 0;
	}
	qsort(entries, count, sizeof(*entries), newest_first);
	if (count > limit)
		reply_header(req, "x-next-token", entries[limit - 1].place);
	page = json_array();
	for (size_t i = 0; i < MIN(count, limit); i++)
		json_array_append(page, entries[i].item);
	return page;
}
