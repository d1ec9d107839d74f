/*
 * tunnel.c - connections to a guest's ports, and the relay that follows a 101.
 * Trusts: neither end to read, or to close.
 */
#include "tunnel.h"

#include "bounds.h"
#include "bytes.h"
#include "reply.h"
#include "sandbox_access.h"
#include "text.h"

static int on_dialled(struct request *req, struct frame *frame, struct error *err)
{
	if (frame->type != FRAME_OK)
		return call_reject(frame, err);
	request_set_deadline(req, 0);
	req->on_frame = NULL;
	req->on_failure = sandbox_access_explain;
	req->step = req->handler;
	return 0;
}

/* The JS SDK looks for "port is not open". */
static int on_dial_failed(struct request *req, struct error *err)
{
	if (req->call.lost || err->kind != ERR_UNAVAILABLE)
		return sandbox_access_explain(req, err);
	return fail_status(
		req, 502, err, ERR_UNAVAILABLE,
		"the sandbox is running, but the port is not open: nothing listens on %u",
		req->port);
}

int tunnel_dial(struct request *req, step_fn *then, struct error *err)
{
	AUTO_BUF struct buf payload = { 0 };

	buf_u16(&payload, req->port);
	request_set_deadline(req, CONTROL_TIMEOUT_MS);
	req->handler = then;
	req->on_failure = on_dial_failed;
	return request_call(req, FRAME_DIAL, &payload, on_dialled, err);
}

static int relay(struct request *req, UNUSED struct error *err)
{
	struct call *call = &req->call;

	if (call_has_room(call))
		bytes_move(&call->out, &req->body, req->body.len);
	if (req->body_done && !req->body.len)
		call_shutdown(call);
	if (reply_has_room(req))
		bytes_move(&req->reply.body, &call->in, call->in.len);
	if (!call->ended || call->in.len)
		return 0;
	req->reply.shut = true;
	return call->shut || call->deaf || call->hung_up ? reply_end(req) : 0;
}

int tunnel_begin(struct request *req)
{
	reply_header(req, "connection", "upgrade");
	reply_begin(req, 101, NULL);
	req->body_done = false; /* the body is now all that the client goes on to send */
	req->step = relay;
	return 0;
}

static int on_connected(struct request *req, UNUSED struct error *err)
{
	reply_header(req, "upgrade", "tcp");
	return tunnel_begin(req);
}

static int on_sandbox(struct request *req, const struct answer *answer, struct error *err)
{
	sandbox_access_keep(req, ENVD_PORT, answer->reply.sandbox.access_token);
	return tunnel_dial(req, on_connected, err);
}

int tunnel_open(struct request *req, struct error *err)
{
	uint64_t port;

	if (!text_to_number(req->params[1], strlen(req->params[1]), UINT16_MAX, &port) || port == 0)
		return fail(err, ERR_INVALID, "the port must be a number from 1 to %d", UINT16_MAX);
	if (!req->upgrade || !pairs_has_word(&req->headers, "upgrade", "tcp"))
		return fail_status(req, 426, err, ERR_INVALID,
				   "a tunnel needs HTTP/1.1, Connection: Upgrade and Upgrade: tcp");
	req->port = (uint16_t)port;
	/* This finds only a sandbox of the caller's team, and brings its gate. */
	return request_ask_sandbox(req, OP_SANDBOX_GET, 0, on_sandbox);
}
