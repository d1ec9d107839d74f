/*
 * request_fuzz.c - routing, the control plane's JSON, MCP, Connect, uploads, downloads and the port
 * proxy; and the guest protocol as api reads it. It is its own transport, so no mutation has to
 * keep a length right. Each reply has sound headers, the length that it states, and JSON where it
 * says. Besides the steps of world.h:
 *
 *   Q  "METHOD target", then a line for each header   begin a request
 *   b  bytes                                          part of its body
 *   m  bytes                                          a message of a Connect stream
 *   n  bulk                                           very much of a body
 *   E                                                 the body's end
 *   s                                                 the client stops reading, or goes on
 */
#include "lib/test.h"

#include <ctype.h>

#include "bounds.h"
#include "bytes.h"
#include "common/args.h"
#include "common/target.h"
#include "reply.h"
#include "world.h"

static struct request request;
static struct buf received;
static bool is_open, is_stalled;

static void on_changed(struct request *req)
{
	world_check_bounds(req);
	if (!req->reply.status || is_stalled)
		return;
	buf_add(&received, req->reply.body.data, req->reply.body.len);
	reply_consume(req, req->reply.body.len);
}

static void check_json(const void *bytes, size_t len)
{
	json_error_t fault;
	json_t *json = json_loadb(bytes, len, 0, &fault);

	if (!json)
		fail_with_error("JSON", fault.text);
	json_decref(json);
}

/* Just the last message is marked as the last. */
static void check_envelopes(struct reader r)
{
	do {
		const uint8_t flags = reader_u8(&r);
		const uint32_t len = __builtin_bswap32(reader_u32(&r));
		const void *message = reader_take(&r, len);

		assert_false(r.bad);
		assert_int_equal(flags, r.left ? 0 : ENVELOPE_LAST);
		check_json(message, len);
	} while (r.left);
}

static void check_reply(const struct reply *reply)
{
	const char *type = pairs_text(&reply->headers, "content-type");
	const bool is_guests = pairs_get(&reply->headers, "content-disposition") ||
			       (!request.route && request.port != ENVD_PORT);

	assert_in_range(reply->status, 101, 599);
	PAIRS_EACH(header, &reply->headers)
		assert_true(!strpbrk(header.name, "\r\n: ") && !strpbrk(header.value, "\r\n"));
	if (!reply->done || reply->broken || !reply_has_body(&request))
		return;
	buf_add(&received, reply->body.data, reply->body.len);
	if (reply->length >= 0)
		assert_int_equal(received.len, reply->length);
	if (!is_guests && strcmp(type, "application/json") == 0)
		check_json(received.data, received.len);
	if (!is_guests && strcmp(type, "application/connect+json") == 0)
		check_envelopes(buf_reader(&received));
}

static void leave(void)
{
	if (is_open && request.reply.status)
		check_reply(&request.reply);
	if (is_open)
		request_close(&request);
	buf_free(&received);
	is_open = is_stalled = false;
}

/* Each transport refuses control characters, and a name that is no token. */
static void add_header(char *line)
{
	const size_t name_len = strspn(line, "abcdefghijklmnopqrstuvwxyz0123456789-_");

	if (!name_len || line[name_len] != ':')
		return;
	line[name_len] = '\0';
	line += name_len + 1;
	pairs_add(&request.headers, line - name_len - 1, line + strspn(line, " "));
}

static void begin_request(struct reader args)
{
	AUTO_FREE char *head = args_string(&args);
	char *rest = head, *line;

	leave();
	for (char *at = head; *at; at++)
		*at = iscntrl((unsigned char)*at) ? '\n' : *at;
	line = strsep(&rest, "\n");
	request_open(&request, (struct peer){ 0 }, on_changed);
	is_open = request.secure = true;
	TEXT_COPY(request.method, strsep(&line, " "));
	bytes_add_text(&request.target, line ? strsep(&line, " ") : "/");
	while ((line = strsep(&rest, "\n")))
		add_header(line);
	request.upgrade = pairs_get(&request.headers, "upgrade");
	if (request_check_head(&request))
		request_begin(&request);
}

static void send_body(uint8_t op, struct reader args)
{
	AUTO_BUF struct buf bytes = { 0 };

	if (op == 'm') {
		buf_u8(&bytes, 0);
		buf_u32(&bytes, __builtin_bswap32((uint32_t)args.left));
	}
	if (op == 'n')
		args_add_bulk(args, JSON_BODY_MAX + WINDOW, &bytes);
	else
		buf_add(&bytes, args.at, args.left);
	request_receive(&request, bytes.data, bytes.len);
}

static void step(uint8_t op, struct reader args)
{
	const bool takes_body = is_open && !request.body_done && request.body.len < WINDOW;

	if (op == 'Q')
		begin_request(args);
	else if ((op == 'b' || op == 'm' || op == 'n') && takes_body)
		send_body(op, args);
	else if (op == 'E' && is_open)
		request_receive_end(&request);
	else
		world_step(op, args);
	is_stalled ^= op == 's';
	if (op == 's' && is_open)
		on_changed(&request);
	world_settle();
}

static void end(void)
{
	leave();
	world_end();
}

const struct target target = { world_setup, world_begin, step, end };
