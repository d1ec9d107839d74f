/*
 * stream.c - relays bytes between a client and whatever the supervisor gives the stream to.
 * Trusts: neither end to read.
 */
#include "stream.h"

#include "bytes.h"
#include "reply.h"

int stream_ask(struct request *req, const struct control_request *message, step_fn *relay,
	       answer_fn *on_answer, struct error *err)
{
	return stream_ask_with_tail(req, message, NULL, relay, on_answer, err);
}

int stream_ask_with_tail(struct request *req, const struct control_request *message,
			 const struct buf *tail, step_fn *relay, answer_fn *on_answer,
			 struct error *err)
{
	const int far_end = call_pair(&req->call, &req->task, err);

	if (far_end < 0)
		return -1;
	request_set_deadline(req, 0);
	req->question = control_ask_with_fd(message, tail, far_end, &req->task);
	req->on_answer = on_answer;
	req->step = relay;
	return 0;
}

int stream_receive(struct request *req, UNUSED struct error *err)
{
	if (call_has_room(&req->call))
		bytes_move(&req->call.out, &req->body, req->body.len);
	if (req->body_done && !req->body.len)
		call_shutdown(&req->call);
	return 0;
}

/* The head waits for the first bytes, so that a refusal is still an error with a message. */
static int send_file(struct request *req, UNUSED struct error *err)
{
	struct call *call = &req->call;
	const bool is_written = call->ended && !req->question;

	if (!req->reply.status && (call->in.len || is_written)) {
		reply_as_attachment(req);
		reply_header(req, "cache-control", "no-store");
		reply_begin(req, 200, "application/octet-stream");
		if (!reply_has_body(req))
			return reply_end(req);
	}
	if (reply_has_room(req))
		bytes_move(&req->reply.body, &call->in, call->in.len);
	return is_written && !call->in.len ? reply_end(req) : 0;
}

static int on_written(UNUSED struct request *req, UNUSED const struct answer *answer,
		      UNUSED struct error *err)
{
	return 0; /* send_file() ends the reply, once it has all that was written */
}

int stream_ask_for_file(struct request *req, const struct control_request *message,
			struct error *err)
{
	return stream_ask(req, message, send_file, on_written, err);
}
