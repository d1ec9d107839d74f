/*
 * stream.c - relays bytes between a client and whatever the supervisor gives the stream to.
 * Trusts: neither end to read.
 */
#include "stream.h"

#include "bytes.h"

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
