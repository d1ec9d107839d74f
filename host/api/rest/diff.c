/*
 * diff.c - the files that differ between two states of a sandbox.
 * Trusts: the supervisor's answers, and no frame from a guest.
 *
 * Each state is restored in a throwaway, whose guest lists in order how it differs from the image.
 * The two lists are merged as they come. A path that one of them lacks is as the image has it.
 */
#include <string.h>
#include <sys/stat.h>

#include "bounds.h"
#include "bytes.h"
#include "handlers.h"

#define DEFAULT_LIMIT 10000
#define DEADLINE_MS 600000
#define FINGERPRINT_REST_LEN 20 /* after the mode: the owner, the size and the CRC */

enum { FROM, TO, SIDE_COUNT };

struct side {
	uint32_t checkpoint;
	bool has_ended; /* from the start, if it is the image */
	struct control_request end; /* its id is empty until there is a throwaway */
	struct call call;

	bool has_entry;
	struct buf path; /* stays when the entry has been used, to check the next against */
	uint32_t image_mode, mode;
	uint8_t rest[FINGERPRINT_REST_LEN];
};

struct diff {
	struct side sides[SIDE_COUNT];
	struct side *awaited;
	const char *within;
	uint64_t limit;
};

static void diff_release(void *state)
{
	struct diff *diff = state;

	for (struct side *side = diff->sides; side < diff->sides + SIDE_COUNT; side++) {
		call_close(&side->call);
		buf_free(&side->path);
		if (*side->end.sandbox.id)
			control_ask(&side->end, NULL, NULL);
	}
	explicit_bzero(diff, sizeof(*diff));
}

/* The order of a walk that is depth first and by name. */
static int compare_paths(const char *a, const char *b)
{
	while (*a && *a == *b)
		a++, b++;
	if (!*a || !*b)
		return !*b - !*a;
	return (*a == '/' ? 0 : (uint8_t)*a) - (*b == '/' ? 0 : (uint8_t)*b);
}

static int take_entry(struct side *side, struct frame *frame, struct error *err)
{
	const char *path = reader_text(&frame->payload);

	side->image_mode = reader_u32(&frame->payload);
	side->mode = reader_u32(&frame->payload);
	reader_copy(&frame->payload, side->rest, sizeof(side->rest));
	if (frame->type != FRAME_DIFFERENCE || !reader_done(&frame->payload) || *path != '/' ||
	    strlen(path) > SURVEY_PATH_MAX || compare_paths(bytes_as_text(&side->path), path) >= 0)
		return call_reject(frame, err);
	side->path.len = 0;
	bytes_add_text(&side->path, path);
	side->has_entry = true;
	return 0;
}

/* 1 once it has an entry or has ended, or 0 if more must come. */
static int refill(struct side *side, struct error *err)
{
	struct frame frame;
	int result;

	if (side->has_entry || side->has_ended)
		return 1;
	result = call_next(&side->call, &frame, err);
	if (result <= 0)
		return result;
	side->has_ended = frame.type == FRAME_END;
	if (!side->has_ended && take_entry(side, &frame, err) < 0)
		return -1;
	buf_consume(&side->call.in, frame.len);
	return 1;
}

static const char *type_name(uint32_t mode)
{
	if (S_ISREG(mode))
		return "file";
	if (S_ISDIR(mode))
		return "directory";
	return S_ISLNK(mode) ? "symlink" : "other";
}

/* Uses up the first path of either side. NULL if both have it alike. */
static json_t *next_change(struct side *from, struct side *to)
{
	const int order =
		from->has_entry && to->has_entry
			? compare_paths(bytes_as_text(&from->path), bytes_as_text(&to->path))
			: to->has_entry - from->has_entry;
	const uint32_t was = order <= 0 ? from->mode : to->image_mode;
	const uint32_t now = order >= 0 ? to->mode : from->image_mode;

	from->has_entry &= order > 0;
	to->has_entry &= order < 0;
	if (order == 0 && was == now && memcmp(from->rest, to->rest, sizeof(to->rest)) == 0)
		return NULL;
	return json_pack("{so ss ss}", "path",
			 json_of_text(bytes_as_text(order <= 0 ? &from->path : &to->path)),
			 "change", was && now ? "changed" : (now ? "added" : "removed"), "type",
			 type_name(now ? now : was));
}

static int merge(struct request *req, struct error *err)
{
	struct diff *diff = req->state;
	struct side *from = &diff->sides[FROM], *to = &diff->sides[TO];
	int ready = 0;

	while (reply_has_room(req) && (ready = refill(from, err)) > 0 &&
	       (ready = refill(to, err)) > 0) {
		AUTO_JSON json_t *change = NULL;

		if (!from->has_entry && !to->has_entry)
			return reply_end_items(req, "],\"truncated\":false}");
		change = next_change(from, to);
		if (change && req->reply.items == diff->limit)
			return reply_end_items(req, "],\"truncated\":true}");
		if (change)
			reply_item(req, json_incref(change));
	}
	call_flush(&from->call);
	call_flush(&to->call);
	return MIN(ready, 0);
}

static int restore_next(struct request *req);

static int on_restored(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	struct diff *diff = req->state;
	struct side *side = diff->awaited;
	size_t begun;

	side->end = request_message(req, OP_INSPECTION_END);
	TEXT_COPY(side->end.sandbox.id, answer->reply.sandbox.id);
	call_open(&side->call, side->end.sandbox.id, &req->task);
	begun = frame_begin(&side->call.out, FRAME_SURVEY);
	buf_text(&side->call.out, "root");
	buf_text(&side->call.out, diff->within);
	frame_end(&side->call.out, begun);
	call_flush(&side->call);
	return restore_next(req);
}

/* The later state first, since that may be the present. */
static int restore_next(struct request *req)
{
	struct control_request message = request_message(req, OP_INSPECTION_BEGIN);
	struct diff *diff = req->state;

	TEXT_COPY(message.checkpoint.id, req->sandbox);
	for (int i = TO; i >= FROM; i--) {
		diff->awaited = &diff->sides[i];
		message.checkpoint.number = diff->awaited->checkpoint;
		if (!diff->awaited->has_ended && !*diff->awaited->end.sandbox.id)
			return request_ask(req, &message, NULL, on_restored);
	}
	bytes_add_text(&req->reply.body, "{\"changes\":[");
	req->step = merge;
	return 0;
}

int diff_get(struct request *req, struct error *err)
{
	static const char *const names[] = { "from", "limit", "path", "to", NULL };
	struct diff *diff = request_state_new(req, sizeof(*diff), diff_release);
	const bool from_image = strcmp(pairs_text(&req->query, "from"), "image") == 0;
	const char *within = pairs_get(&req->query, "path");
	uint64_t from = 0, to = CHECKPOINT_NOW;

	if (request_query_only(req, names, err) < 0)
		return -1;
	diff->limit = DEFAULT_LIMIT;
	diff->within = within ? within : "/";
	if (*diff->within != '/' || strlen(diff->within) > FILE_PATH_MAX)
		return fail(err, ERR_INVALID, "path must be absolute, and at most %d bytes long",
			    FILE_PATH_MAX);
	if (!from_image && request_query_number(req, "from", 0, CHECKPOINT_NOW - 1, &from, err) < 0)
		return fail(err, ERR_INVALID, "from must be a checkpoint's number, or \"image\"");
	if (request_query_number(req, "to", 0, CHECKPOINT_NOW - 1, &to, err) < 0 ||
	    request_query_number(req, "limit", 1, DIFF_CHANGES_MAX, &diff->limit, err) < 0)
		return -1;
	diff->sides[FROM].has_ended = from_image;
	diff->sides[FROM].checkpoint = (uint32_t)from;
	diff->sides[TO].checkpoint = (uint32_t)to;
	request_set_deadline(req, DEADLINE_MS);
	return restore_next(req);
}
