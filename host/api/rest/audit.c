/*
 * audit.c - the audit log, as JSON and as it is stored; and the server that it is sent on to.
 * Trusts: the supervisor's answers, but not the lines in them, which may have been edited.
 */
#include <inttypes.h>
#include <openssl/crypto.h>

#include "bounds.h"
#include "bytes.h"
#include "handlers.h"
#include "identity.h"
#include "lib/syslog_entry.h"

struct reading {
	struct control_audit_page page;
	answer_fn *on_page;
	uint64_t after, left; /* of a list */
	struct audit_line line;
};

static int ask(struct request *req, UNUSED struct error *err)
{
	struct control_request message = request_message(req, OP_AUDIT_READ);
	const struct reading *reading = req->state;

	if (!reply_has_room(req))
		return 0;
	message.audit = reading->page;
	request_set_deadline(req, CONTROL_TIMEOUT_MS);
	return request_ask(req, &message, NULL, reading->on_page);
}

/* Gives whether there is another page, and if so has it asked for. */
static bool turn_page(struct request *req, const struct answer *answer)
{
	struct reading *reading = req->state;

	reading->page = answer->reply.audit;
	reading->page.seek = AUDIT_GO_ON;
	request_set_deadline(req, 0);
	req->step = ask;
	return !audit_place_reached(reading->page.at, reading->page.end);
}

static struct reading *begin(struct request *req, const char *const *parameters, answer_fn *on_page,
			     struct error *err)
{
	struct reading *reading = request_state_new(req, sizeof(*reading), NULL);
	enum audit_log log;

	if (request_query_only(req, parameters, err) < 0 ||
	    audit_log_parse(req->params[0], &log, err) < 0 ||
	    request_query_number(req, "after", 0, INT64_MAX, &reading->page.number, err) < 0)
		return NULL;
	reading->page.log = log;
	reading->page.seek = AUDIT_AFTER;
	reading->on_page = on_page;
	return reading;
}

static int on_exported(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	if (!req->reply.status) {
		reply_as_attachment(req);
		reply_header(req, "cache-control", "no-store");
		reply_begin(req, 200, "text/plain; charset=us-ascii");
	}
	buf_add(&req->reply.body, answer->tail.data, answer->tail.len);
	return turn_page(req, answer) && reply_has_body(req) ? 0 : reply_end(req);
}

int audit_export(struct request *req, struct error *err)
{
	static const char *const parameters[] = { "after", NULL };

	return begin(req, parameters, on_exported, err) ? ask(req, err) : -1;
}

int audit_head(struct request *req, struct error *err)
{
	struct reading *reading = begin(req, (const char *const[]){ NULL }, on_exported, err);

	if (!reading)
		return -1;
	reading->page.seek = AUDIT_LAST;
	return ask(req, err);
}

static json_t *describe(const struct audit_line *line)
{
	return json_pack("{so so so so so so so}", "number", json_of_number(line->number), "time",
			 json_of_text(line->time), "action", json_of_text(line->action), "teamID",
			 json_of_text(line->team), "actor", json_of_text(line->actor), "subject",
			 json_of_text(line->subject), "detail", json_of_text(line->detail));
}

static int on_listed(struct request *req, const struct answer *answer, struct error *err)
{
	struct reading *reading = req->state;
	struct reader lines = buf_reader(&answer->tail), bytes;
	struct audit_line *line = &reading->line;

	if (reading->page.seek != AUDIT_GO_ON)
		reading->after = answer->reply.audit.number;
	while (audit_line_next(&lines, &bytes)) {
		if (audit_line_parse(bytes, line, err) < 0)
			return fail(err, ERR_INTERNAL,
				    "the audit log is damaged near record %" PRIu64
				    ": export and verify it",
				    reading->after + 1);
		if (line->is_head || line->number <= reading->after)
			continue;
		if (!reading->left--)
			return reply_end_items(req, "],\"more\":true}");
		reading->after = line->number;
		reply_item(req, describe(line));
	}
	return turn_page(req, answer) ? 0 : reply_end_items(req, "],\"more\":false}");
}

int audit_list(struct request *req, struct error *err)
{
	static const char *const parameters[] = { "after", "limit", NULL };
	struct reading *reading = begin(req, parameters, on_listed, err);

	if (!reading)
		return -1;
	reading->left = AUDIT_LIST_DEFAULT;
	if (request_query_number(req, "limit", 1, AUDIT_LIST_MAX, &reading->left, err) < 0)
		return -1;
	if (!pairs_get(&req->query, "after")) {
		reading->page.seek = AUDIT_LAST;
		reading->page.number = reading->left;
	}
	bytes_add_text(&req->reply.body, "{\"records\":[");
	return ask(req, err);
}

static int on_syslog(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	struct reader tail = buf_reader(&answer->tail);
	json_t *out = json_pack("{so}", "host", json_of_text(reader_text(&tail)));

	json_object_set_new(out, "port", json_of_number(reader_u16(&tail)));
	json_set_text(out, "ca", reader_text(&tail));
	json_set_text(out, "certificate", reader_text(&tail));
	json_object_set_new(out, "unsent", json_of_number(answer->reply.syslog.unsent));
	json_set_text(out, "problem", answer->reply.syslog.problem);
	return reply_json(req, 200, out);
}

int audit_get_syslog(struct request *req, UNUSED struct error *err)
{
	return request_ask_plain(req, OP_SYSLOG_GET, on_syslog);
}

int audit_set_syslog(struct request *req, struct error *err)
{
	static const char *const names[] = { "host", "port", "ca", "certificate", "key", NULL };
	const struct control_request message = request_message(req, OP_SYSLOG_SET);
	AUTO_BUF struct buf tail = { 0 };
	struct fields f = { err, false };
	struct syslog_entry entry = {
		.host = field_text(&f, req->json, "host"),
		.port = (uint16_t)field_number(&f, req->json, "port", UINT16_MAX, SYSLOG_PORT),
		.ca = field_text(&f, req->json, "ca"),
		.certificate = field_text(&f, req->json, "certificate"),
		.key = field_text(&f, req->json, "key"),
	};
	int result = -1;

	field_only(&f, req->json, names);
	field_require(&f, req->json, "host");
	syslog_entry_encode(&entry, &tail);
	if (!f.bad && syslog_entry_read(buf_reader(&tail), &entry, err) == 0 &&
	    (!*entry.key || identity_check(entry.certificate, entry.key, err) == 0))
		result = request_ask(req, &message, &tail, reply_no_content);
	OPENSSL_cleanse(tail.data, tail.len);
	return result;
}

int audit_remove_syslog(struct request *req, UNUSED struct error *err)
{
	return request_ask_plain(req, OP_SYSLOG_SET, reply_no_content);
}
