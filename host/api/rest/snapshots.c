/*
 * snapshots.c - taking, listing and deleting a team's snapshots.
 * Trusts: the supervisor's answers, and nothing in a request.
 */
#include <string.h>
#include <strings.h>

#include "handlers.h"
#include "text.h"

#define DEFAULT_TAG ":default"

struct page {
	uint64_t limit;
	uint64_t before_ms; /* with `before_id`, the last entry of the page before */
	const char *before_id;
};

json_t *snapshots_describe(const struct control_snapshot *snapshot)
{
	AUTO_FREE char *tagged_id = xasprintf("%s" DEFAULT_TAG, snapshot->id);
	json_t *out = json_pack("{sb sb}", "memory", !snapshot->disk_only, "diskSynced",
				snapshot->disk_synced);

	json_set_text(out, "snapshotID", *snapshot->name ? snapshot->name : tagged_id);
	json_object_set_new(out, "names",
			    *snapshot->name ? json_pack("[o]", json_of_text(snapshot->name))
					    : json_array());
	json_set_text(out, "templateID", snapshot->id);
	json_set_text(out, "sandboxID", snapshot->sandbox);
	json_object_set_new(out, "createdAt", json_of_time(snapshot->created_ms));
	json_object_set_new(out, "cpuCount", json_of_number(snapshot->vcpus));
	json_object_set_new(out, "memoryMB", json_of_number(snapshot->memory_mib));
	json_object_set_new(out, "diskSizeMB", json_of_number(snapshot->disk_mib));
	json_object_set_new(out, "storedMB", json_of_number(snapshot->stored_mib));
	return out;
}

bool snapshots_match(const struct control_snapshot *snapshot, const char *asked)
{
	const size_t len = strcspn(asked, ":"), own_len = strcspn(snapshot->name, ":");
	const char *own_tag = own_len ? snapshot->name + own_len : DEFAULT_TAG;

	if (!len || (asked[len] && strcasecmp(asked + len, own_tag) != 0))
		return false;
	return (len == own_len && strncasecmp(asked, snapshot->name, len) == 0) ||
	       (len == strlen(snapshot->id) && strncmp(asked, snapshot->id, len) == 0);
}

static int on_created(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	return reply_json(req, 201, snapshots_describe(&answer->reply.snapshot));
}

int snapshots_create(struct request *req, struct error *err)
{
	struct control_request message = request_message(req, OP_SNAPSHOT_CREATE);
	struct fields f = { err, false };

	field_only(&f, req->json, (const char *const[]){ "name", "memory", NULL });
	TEXT_COPY(message.capture.id, req->sandbox);
	FIELD_COPY(&f, req->json, "name", message.capture.name);
	message.capture.disk_only = !field_flag(&f, req->json, "memory", true);
	if (pairs_get(&req->headers, "idempotency-key"))
		field_fault(&f, "Idempotency-Key is not supported on a snapshot");
	if (f.bad)
		return -1;
	req->on_failure = create_forbid_blind_retry;
	return request_ask(req, &message, NULL, on_created);
}

/* Newest first. Negative if the snapshot comes before that place. */
static int compare_with(const struct control_snapshot *snapshot, uint64_t time_ms, const char *id)
{
	if (snapshot->created_ms != time_ms)
		return snapshot->created_ms > time_ms ? -1 : 1;
	return strcmp(snapshot->id, id);
}

static int compare(const void *a, const void *b)
{
	const struct control_snapshot *other = b;

	return compare_with(a, other->created_ms, other->id);
}

static bool is_wanted(const struct request *req, const struct control_snapshot *snapshot)
{
	const char *sandbox = pairs_text(&req->query, "sandboxID");
	const char *name = pairs_text(&req->query, "name");
	const struct page *page = req->state;

	return (!*sandbox || strcmp(sandbox, snapshot->sandbox) == 0) &&
	       (!*name || snapshots_match(snapshot, name)) &&
	       (!page->before_id || compare_with(snapshot, page->before_ms, page->before_id) > 0);
}

static int on_all(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	const struct page *page = req->state;
	struct reader items = buf_reader(&answer->items), tail;
	AUTO_FREE struct control_snapshot *found =
		xcalloc(answer->items.len / sizeof(struct control_reply) + 1, sizeof(*found));
	struct control_reply item;
	size_t count = 0;

	while (control_next_item(&items, &item, &tail))
		if (is_wanted(req, &item.snapshot))
			found[count++] = item.snapshot;
	qsort(found, count, sizeof(*found), compare);
	if (count > page->limit) {
		const struct control_snapshot *last = &found[page->limit - 1];
		AUTO_FREE char *token = xasprintf("%lu-%s", last->created_ms, last->id);

		reply_header(req, "x-next-token", token);
	}
	buf_u8(&req->reply.body, '[');
	for (size_t i = 0; i < MIN(count, page->limit); i++)
		reply_item(req, snapshots_describe(&found[i]));
	return reply_end_items(req, "]");
}

int snapshots_list(struct request *req, struct error *err)
{
	static const char *const names[] = { "limit", "name", "nextToken", "sandboxID", NULL };
	struct page *page = request_state_new(req, sizeof(*page), NULL);
	const char *token = pairs_text(&req->query, "nextToken");
	const size_t len = strcspn(token, "-");

	page->limit = CONTROL_PAGE_MAX;
	if (request_query_only(req, names, err) < 0 ||
	    request_query_number(req, "limit", 1, CONTROL_PAGE_MAX, &page->limit, err) < 0)
		return -1;
	if (*token && (!text_to_number(token, len, UINT64_MAX, &page->before_ms) || !token[len]))
		return fail(err, ERR_INVALID, "nextToken is not one that this server gave");
	page->before_id = *token ? token + len + 1 : NULL;
	return request_ask_plain(req, OP_SNAPSHOT_LIST, on_all);
}

int snapshots_delete(struct request *req, struct error *err)
{
	struct control_request message = request_message(req, OP_SNAPSHOT_DELETE);

	if (!TEXT_COPY(message.capture.name, req->params[0]))
		return fail(err, ERR_NOT_FOUND, "snapshot \"%.64s...\" was not found",
			    req->params[0]);
	return request_ask(req, &message, NULL, reply_no_content);
}
