/*
 * rpc.h - the Connect protocol, with JSON and no compression.
 */
#pragma once

#include "request.h"

/*
 * Each checks the head, sets `req->user` and the caller's deadline, and goes on to `handler`. The
 * first two call it once, with the message in `req->json`. The third makes it the step.
 */
int rpc_begin_unary(struct request *req, step_fn *handler, struct error *err);
int rpc_begin_server_stream(struct request *req, step_fn *handler, struct error *err);
int rpc_begin_client_stream(struct request *req, step_fn *handler, struct error *err);

/* Reads a stream's next message into `req->json`. At RPC_NONE and RPC_END that is NULL. */
enum { RPC_NONE, RPC_MESSAGE, RPC_END };
int rpc_next_message(struct request *req, struct error *err);

/* The caller's deadline; 0 is none. */
uint64_t rpc_timeout_ms(const struct request *req);

/* Sends `message` whenever the stream has been silent for the caller's interval. It must be static.
 */
void rpc_start_keepalive(struct request *req, const char *message);
/* To be called for each message that is sent after that. */
void rpc_postpone_keepalive(struct request *req);
int rpc_end_stream(struct request *req);

/* A frame_fn for calls whose reply is OK, and whose answer is an empty message. */
int rpc_on_ok(struct request *req, struct frame *frame, struct error *err);
