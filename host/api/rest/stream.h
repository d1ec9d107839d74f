/*
 * stream.h - questions to the supervisor that carry a stream, and whose answer says how it went.
 */
#pragma once

#include "request.h"

/* Makes `req->call` that stream, and `relay` the step. The supervisor keeps the time. */
int stream_ask(struct request *req, const struct control_request *message, step_fn *relay,
	       answer_fn *on_answer, struct error *err);
int stream_ask_with_tail(struct request *req, const struct control_request *message,
			 const struct buf *tail, step_fn *relay, answer_fn *on_answer,
			 struct error *err);
/* Replies with what comes on the stream, as a file. */
int stream_ask_for_file(struct request *req, const struct control_request *message,
			struct error *err);

/* A relay that sends the request's body, and then the end of the stream. */
step_fn stream_receive;
