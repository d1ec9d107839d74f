/*
 * logs.c - a sandbox's log: the supervisor's events, which outlast it, merged with what its guest
 * has recorded. Each entry names its source, so a guest cannot pass its lines off as the host's.
 * Trusts: the supervisor's answers, and no frame from a guest.
 */
#include "bounds.h"
#include "bytes.h"
#include "handlers.h"
#include "lib/clock.h"

enum level { LEVEL_DEBUG, LEVEL_INFO, LEVEL_WARN, LEVEL_ERROR, LEVEL_COUNT };

static const char *const level_names[LEVEL_COUNT] = { "debug", "info", "warn", "error" };

struct entry {
	uint64_t time_ms;
	enum level level;
	const char *source;
	size_t text_at; /* in `texts` */
};

struct log {
	bool is_v2, backward;
	uint64_t from_ms, limit;
	enum level least;
	const char *search;
	struct buf entries, texts;
	size_t guest_bytes;
};

static void log_release(void *state)
{
	struct log *log = state;

	buf_free(&log->entries);
	buf_free(&log->texts);
}

static void add(struct log *log, struct entry entry, const char *text)
{
	if ((log->backward ? entry.time_ms > log->from_ms : entry.time_ms < log->from_ms) ||
	    entry.level < log->least || !strstr(text, log->search))
		return;
	entry.text_at = log->texts.len;
	buf_add(&log->texts, text, strlen(text) + 1);
	buf_add(&log->entries, &entry, sizeof(entry));
}

/* Entries of one millisecond stay in the order in which they came. */
static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	if (a->time_ms != b->time_ms)
		return a->time_ms < b->time_ms ? -1 : 1;
	return (a->text_at > b->text_at) - (a->text_at < b->text_at);
}

static json_t *describe_entry(const struct entry *entry, const char *text)
{
	return json_pack("{so ss so s{ss}}", "timestamp", json_of_time(entry->time_ms), "level",
			 level_names[entry->level], "message", json_of_text(text), "fields",
			 "source", entry->source);
}

/* E2B's command-line tool parses `line` as JSON. */
static json_t *describe_line(const struct entry *entry, const char *text)
{
	AUTO_BUF struct buf line = { 0 };

	json_write(&line, json_pack("{ss ss so}", "level", level_names[entry->level], "logger",
				    entry->source, "message", json_of_text(text)));
	return json_pack("{so ss}", "timestamp", json_of_time(entry->time_ms), "line",
			 bytes_as_text(&line));
}

static void write_entries(struct request *req, const char *opening,
			  json_t *(*describe)(const struct entry *, const char *))
{
	const struct log *log = req->state;
	const struct entry *entries = (const void *)log->entries.data;
	size_t count = log->entries.len / sizeof(*entries);

	bytes_add_text(&req->reply.body, opening);
	req->reply.items = 0;
	for (size_t i = 0; i < MIN(count, log->limit); i++) {
		const struct entry *entry = &entries[log->backward ? count - 1 - i : i];

		reply_item(req, describe(entry, (const char *)log->texts.data + entry->text_at));
	}
}

static int finish(struct request *req)
{
	struct log *log = req->state;

	if (log->entries.len)
		qsort(log->entries.data, log->entries.len / sizeof(struct entry),
		      sizeof(struct entry), compare_entries);
	write_entries(req, "{\"logs\":[", log->is_v2 ? describe_entry : describe_line);
	if (!log->is_v2)
		write_entries(req, "],\"logEntries\":[", describe_entry);
	return reply_end_items(req, "]}");
}

static int on_guest_entry(struct request *req, struct frame *frame, struct error *err)
{
	struct log *log = req->state;
	struct entry entry = { .source = "guest" };
	const char *text;

	if (frame->type == FRAME_END)
		return finish(req);
	entry.time_ms = reader_u64(&frame->payload);
	entry.level = reader_u8(&frame->payload) ? LEVEL_ERROR : LEVEL_INFO;
	text = reader_text(&frame->payload);
	if (frame->type != FRAME_LOG || !reader_done(&frame->payload))
		return call_reject(frame, err);
	log->guest_bytes += frame->len;
	if (log->guest_bytes > GUEST_LOG_BYTES_MAX)
		return fail(err, ERR_EXHAUSTED, "it is over the limit of %lu bytes",
			    GUEST_LOG_BYTES_MAX);
	add(log, entry, text);
	return 0;
}

/* A guest that has hung is when the host's side of the log matters most. */
static int finish_without_guest(struct request *req, struct error *err)
{
	struct entry entry = { .time_ms = clock_wall_ms(), .level = LEVEL_WARN, .source = "guest" };

	error_wrap(err, "the guest's log is incomplete");
	add(req->state, entry, err->text);
	return finish(req);
}

static int finish_if_ended(struct request *req, struct error *err)
{
	return err->kind == ERR_NOT_FOUND ? finish(req) : -1;
}

static int on_running(struct request *req, const struct answer *answer, struct error *err)
{
	if (answer->reply.sandbox.paused || answer->reply.sandbox.standby)
		return finish(req);
	req->on_failure = finish_without_guest;
	request_set_patience(req, REPORT_TIMEOUT_MS);
	return request_call(req, FRAME_LOGS, NULL, on_guest_entry, err);
}

static int on_events(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	struct reader items = buf_reader(&answer->items), tail;
	struct control_reply item;

	while (control_next_item(&items, &item, &tail)) {
		const struct control_event *event = &item.event;
		AUTO_FREE char *text = xasprintf("%s: %s", event->action, event->detail);
		struct entry entry = { .time_ms = event->time_ms, .source = "host" };

		entry.level = event->is_fault ? LEVEL_ERROR : LEVEL_INFO;
		add(req->state, entry, text);
	}
	req->on_failure = finish_if_ended;
	return request_ask_sandbox(req, OP_SANDBOX_GET, 0, on_running);
}

static int read_filters(const struct pairs *query, struct log *log, struct error *err)
{
	const char *direction = pairs_text(query, "direction"), *level = pairs_get(query, "level");

	log->search = pairs_text(query, "search");
	log->backward = strcmp(direction, "backward") == 0;
	if (*direction && !log->backward && strcmp(direction, "forward") != 0)
		return fail(err, ERR_INVALID, "direction must be forward or backward");
	while (level && strcmp(level, level_names[log->least]) != 0)
		if (++log->least == LEVEL_COUNT)
			return fail(err, ERR_INVALID, "level must be debug, info, warn or error");
	return 0;
}

static int begin(struct request *req, bool is_v2, struct error *err)
{
	struct log *log = request_state_new(req, sizeof(*log), log_release);
	const char *from = is_v2 ? "cursor" : "start";

	if (read_filters(&req->query, log, err) < 0)
		return -1;
	log->is_v2 = is_v2;
	log->limit = UINT64_MAX; /* or a guest could crowd the host's entries out */
	log->from_ms = log->backward ? UINT64_MAX : 0;
	if (request_query_number(req, from, 0, INT64_MAX, &log->from_ms, err) < 0 ||
	    request_query_number(req, "limit", 0, LOG_PAGE_MAX, &log->limit, err) < 0)
		return -1;
	return request_ask_sandbox(req, OP_SANDBOX_EVENTS, 0, on_events);
}

int logs_v1(struct request *req, struct error *err)
{
	return begin(req, false, err);
}

int logs_v2(struct request *req, struct error *err)
{
	return begin(req, true, err);
}
