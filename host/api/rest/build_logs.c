/*
 * build_logs.c - a build's status and its log.
 * Trusts: the supervisor's answers, but not the text of a line, which came from a guest.
 */
#include <string.h>

#include "templates.h"

#define LOG_LIMIT_MAX 100

static const char *const levels[BUILD_LEVEL_COUNT] = { "debug", "info", "warn", "error" };

/* A walk through the log, a page of the supervisor's at a time. */
struct scan {
	struct control_request message;
	uint64_t skip, limit; /* of the lines that pass */
	uint64_t from_ms, until_ms;
	uint8_t level;
	bool is_backward;
	json_t *entries;
	answer_fn *finish;
};

static void release(void *state)
{
	json_decref(((struct scan *)state)->entries);
}

static bool is_full(const struct scan *scan)
{
	return !scan->is_backward && json_array_size(scan->entries) == scan->limit;
}

static void take_line(struct scan *scan, const struct control_build_line *line, const char *text)
{
	if (line->level < scan->level || line->time_ms < scan->from_ms ||
	    line->time_ms > scan->until_ms)
		return;
	if (scan->skip) {
		scan->skip--;
		return;
	}
	json_array_insert_new(scan->entries, scan->is_backward ? 0 : json_array_size(scan->entries),
			      json_pack("{so ss so}", "timestamp", json_of_time(line->time_ms),
					"level", levels[MIN(line->level, BUILD_FAULT)], "message",
					json_of_text(text)));
	json_array_remove(scan->entries, scan->limit); /* going backward, the oldest */
}

static int on_page(struct request *req, const struct answer *answer, struct error *err)
{
	struct scan *scan = req->state;
	uint32_t *offset = &scan->message.template.log_offset;
	struct reader items = buf_reader(&answer->items), tail;
	struct control_reply item;

	for (; !is_full(scan) && control_next_item(&items, &item, &tail); ++*offset)
		take_line(scan, &item.build_line, reader_text(&tail));
	if (is_full(scan) || !answer->items.len || *offset >= answer->reply.template.log_lines)
		return scan->finish(req, answer, err);
	return request_ask(req, &scan->message, NULL, on_page);
}

static int open_scan(struct request *req, const char *const *names, answer_fn *finish,
		     struct error *err)
{
	struct scan *scan = request_state_new(req, sizeof(*scan), release);
	const char *level = pairs_get(&req->query, "level");

	scan->limit = LOG_LIMIT_MAX;
	scan->until_ms = UINT64_MAX;
	scan->entries = json_array();
	scan->finish = finish;
	while (level && strcmp(level, levels[scan->level]) != 0)
		if (++scan->level == BUILD_LEVEL_COUNT)
			return fail(err, ERR_INVALID, "level must be debug, info, warn or error");
	if (request_query_only(req, names, err) < 0 ||
	    request_query_number(req, "limit", 0, LOG_LIMIT_MAX, &scan->limit, err) < 0)
		return -1;
	return templates_message(req, OP_BUILD_STATUS, &scan->message, err);
}

static int reply_status(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	const struct control_template *build = &answer->reply.template;
	const struct scan *scan = req->state;
	struct reader tail = buf_reader(&answer->tail);
	json_t *out = templates_describe_build(build, &tail);

	json_object_update_new(out, json_pack("{s[] sO}", "logs", "logEntries", scan->entries));
	if (build->status == BUILD_ERROR) {
		json_t *reason = json_pack("{so}", "message", json_of_text(reader_text(&tail)));

		json_set_text(reason, "step", build->failed_step);
		json_object_set_new(out, "reason", reason);
	}
	return reply_json(req, 200, out);
}

int build_logs_status(struct request *req, struct error *err)
{
	static const char *const names[] = { "level", "limit", "logsOffset", NULL };
	struct scan *scan;

	if (open_scan(req, names, reply_status, err) < 0)
		return -1;
	scan = req->state;
	if (request_query_number(req, "logsOffset", 0, UINT32_MAX, &scan->skip, err) < 0)
		return -1;
	if (scan->level ==
	    BUILD_DEBUG) { /* every line passes, so the supervisor can do the skipping */
		scan->message.template.log_offset = (uint32_t)scan->skip;
		scan->skip = 0;
	}
	return request_ask(req, &scan->message, NULL, on_page);
}

static int reply_logs(struct request *req, UNUSED const struct answer *answer,
		      UNUSED struct error *err)
{
	return reply_json(req, 200,
			  json_pack("{sO}", "logs", ((const struct scan *)req->state)->entries));
}

int build_logs_list(struct request *req, struct error *err)
{
	static const char *const names[] = { "cursor", "direction", "level", "limit", NULL };
	const char *direction = pairs_get(&req->query, "direction");
	struct scan *scan;

	if (open_scan(req, names, reply_logs, err) < 0)
		return -1;
	scan = req->state;
	scan->is_backward = direction && strcmp(direction, "backward") == 0;
	if (direction && !scan->is_backward && strcmp(direction, "forward") != 0)
		return fail(err, ERR_INVALID, "direction must be forward or backward");
	if (request_query_number(req, "cursor", 0, INT64_MAX,
				 scan->is_backward ? &scan->until_ms : &scan->from_ms, err) < 0)
		return -1;
	return request_ask(req, &scan->message, NULL, on_page);
}
