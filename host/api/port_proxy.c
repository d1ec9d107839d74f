/*
 * port_proxy.c - HTTP/1.1 to a guest, on a connection for each request.
 * Trusts: llhttp's framing, in its strict mode. Both directions are framed anew, so no byte of a
 * guest's reaches a client's connection unparsed, except after a 101 that the client asked for.
 */
#include "port_proxy.h"

#include <llhttp.h>
#include <strings.h>

#include "bounds.h"
#include "bytes.h"
#include "gate.h"
#include "port_headers.h"
#include "reply.h"
#include "sandbox_access.h"
#include "tunnel.h"

#define SKIP_BODY 1 /* from on_headers_complete */

struct proxy {
	struct request *req;
	llhttp_t parser;
	struct pairs headers; /* of the guest's reply */
	bool chunked, request_sent;
	bool until_close; /* the reply has no length: it ends with the connection */
	uint64_t gate_serial;
	const char *fault; /* why a callback stopped the parser */
};

static void release(void *state)
{
	pairs_free(&((struct proxy *)state)->headers);
}

static int stop(struct proxy *p, const char *fault)
{
	p->fault = fault;
	return -1;
}

/* The three header callbacks see trailers too, which are dropped. */
static int on_header_piece(llhttp_t *parser, const char *at, size_t len)
{
	struct proxy *p = parser->data;

	if (!p->req->reply.status)
		pairs_append(&p->headers, at, len);
	return 0;
}

static int on_header_name_end(llhttp_t *parser)
{
	struct proxy *p = parser->data;

	if (!p->req->reply.status)
		pairs_end_name(&p->headers);
	return 0;
}

static int on_header_value_end(llhttp_t *parser)
{
	struct proxy *p = parser->data;

	if (!p->req->reply.status)
		pairs_end_value(&p->headers);
	return 0;
}

static bool head_is_too_big(const struct proxy *p)
{
	return p->headers.text.len > HEADER_BYTES_MAX || p->headers.count > HEADER_COUNT_MAX;
}

static int switch_protocols(struct proxy *p)
{
	if (!p->req->upgrade || !p->parser.upgrade)
		return stop(p, "it switched protocols unasked");
	port_headers_pass_reply(p->req, &p->headers);
	reply_header(p->req, "upgrade", pairs_text(&p->headers, "upgrade"));
	tunnel_begin(p->req);
	return HPE_PAUSED;
}

static int on_headers_complete(llhttp_t *parser)
{
	struct proxy *p = parser->data;
	struct request *req = p->req;
	const char *coding = pairs_get(&p->headers, "transfer-encoding");
	bool has_length = parser->flags & F_CONTENT_LENGTH;

	if (head_is_too_big(p))
		return -1;
	if (parser->status_code < 100 || parser->status_code > 599)
		return stop(p, "its status is not from 100 to 599");
	if (coding && strcasecmp(coding, "chunked") != 0)
		return stop(p, "its Transfer-Encoding is not chunked");
	if (has_length && parser->content_length > INT64_MAX)
		return stop(p, "its Content-Length is too great");
	if (parser->status_code < 200)
		return SKIP_BODY;
	port_headers_pass_reply(req, &p->headers);
	pairs_free(&p->headers);
	reply_begin(req, parser->status_code, NULL);
	if (has_length)
		req->reply.length = (int64_t)parser->content_length;
	p->until_close = !has_length && !coding;
	return reply_has_body(req) ? 0 : SKIP_BODY;
}

static int on_body(llhttp_t *parser, const char *at, size_t len)
{
	buf_add(&((struct proxy *)parser->data)->req->reply.body, at, len);
	return 0;
}

static int on_message_complete(llhttp_t *parser)
{
	struct proxy *p = parser->data;

	if (parser->status_code == 101)
		return switch_protocols(p);
	if (p->req->reply.status) {
		reply_end(p->req);
		return HPE_PAUSED;
	}
	pairs_free(&p->headers); /* of an interim reply */
	return 0;
}

static const llhttp_settings_t callbacks = {
	.on_header_field = on_header_piece,
	.on_header_field_complete = on_header_name_end,
	.on_header_value = on_header_piece,
	.on_header_value_complete = on_header_value_end,
	.on_headers_complete = on_headers_complete,
	.on_body = on_body,
	.on_message_complete = on_message_complete,
};

static int parse_reply(struct proxy *p, struct error *err)
{
	struct buf *in = &p->req->call.in;
	const char *bytes = (const char *)in->data;
	llhttp_errno_t result = llhttp_execute(&p->parser, bytes, in->len);

	if (head_is_too_big(p))
		return fail(
			err, ERR_UNAVAILABLE,
			"the reply from port %u is over the limit of %d headers or %lu bytes of them",
			p->req->port, HEADER_COUNT_MAX, HEADER_BYTES_MAX);
	if (result != HPE_OK && result != HPE_PAUSED)
		return fail(err, ERR_UNAVAILABLE, "the reply from port %u is not valid HTTP: %s",
			    p->req->port,
			    p->fault ? p->fault : llhttp_get_error_reason(&p->parser));
	buf_consume(in, result == HPE_OK ? in->len
					 : (size_t)(llhttp_get_error_pos(&p->parser) - bytes));
	return 0;
}

static void send_body(struct proxy *p)
{
	struct request *req = p->req;
	struct buf *out = &req->call.out;

	if (req->body.len && p->chunked) {
		buf_printf(out, "%zx\r\n", req->body.len);
		bytes_move(out, &req->body, req->body.len);
		bytes_add_text(out, "\r\n");
	} else {
		bytes_move(out, &req->body, req->body.len);
	}
	if (req->body_done && p->chunked)
		bytes_add_text(out, "0\r\n\r\n");
	p->request_sent = req->body_done;
}

static int on_guest_alive(struct request *req, UNUSED struct frame *frame, struct error *err)
{
	const struct proxy *p = req->state;

	return req->call.gate_serial == p->gate_serial ? reply_end(req)
						       : call_lost(&req->call, err);
}

static int relay(struct request *req, struct error *err)
{
	struct proxy *p = req->state;

	if (!p->request_sent && call_has_room(&req->call))
		send_body(p);
	if (req->call.in.len && reply_has_room(req) && parse_reply(p, err) < 0)
		return -1;
	if (req->reply.done || req->reply.status == 101 || !req->call.ended || req->call.in.len)
		return 0;
	if (!p->until_close)
		return fail(
			err, ERR_UNAVAILABLE,
			"the server on port %u closed the connection before its reply was complete",
			req->port);
	/* The end of the sandbox would look the same. An answer from the same guest rules that out.
	 */
	p->gate_serial = req->call.gate_serial;
	request_set_deadline(req, CONTROL_TIMEOUT_MS);
	return request_call(req, FRAME_PROCESSES, NULL, on_guest_alive, err);
}

/* The head follows the dial at once, which spares a round trip to the guest. */
static int send_head(struct request *req, struct error *err)
{
	struct proxy *p = request_state_new(req, sizeof(*p), release);
	const char *length = pairs_get(&req->headers, "content-length");
	struct buf *out = &req->call.out;

	if (tunnel_dial(req, relay, err) < 0)
		return -1;
	p->req = req;
	llhttp_init(&p->parser, HTTP_RESPONSE, &callbacks);
	p->parser.data = p;
	p->chunked = !length && !req->body_done;
	port_headers_write_request(req, gate_mask_host(req->sandbox), out);
	if (length)
		buf_printf(out, "Content-Length: %s\r\n", length);
	else if (p->chunked)
		bytes_add_text(out, "Transfer-Encoding: chunked\r\n");
	else if (req->body.len)
		buf_printf(out, "Content-Length: %zu\r\n", req->body.len);
	bytes_add_text(out, "\r\n");
	return 0;
}

int port_proxy_open(struct request *req, struct error *err)
{
	if (req->target.data[0] != '/' || strcmp(req->method, "CONNECT") == 0)
		return fail(err, ERR_INVALID, "a request to a sandbox's port must be for a path");
	req->handler = send_head;
	return sandbox_access_by_token(req, err);
}
