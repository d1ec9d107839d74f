/*
 * call.h - one stream from the host, served on the event loop.
 *
 * A call is freed only from its own event, never inside a function below, so callers may send to
 * and finish any call at any time.
 */
#pragma once

#include "lib/guest_protocol.h"
#include "lib/list.h"
#include "lib/loop.h"

#define CALLS_MAX 2048 /* open at once, including those that left the loop */

struct call;

enum call_step {
	CALL_FAILED = -1, /* the error is sent and ends the call */
	CALL_NEXT = 0, /* the frame is consumed */
	CALL_HOLD = 1, /* read nothing more, and offer the frame again after call_resume() */
	CALL_TAKEN = 2, /* the handler used call_take(): the call is gone */
};

/* Any of these may be NULL. None is used once the call has been finished. */
struct call_ops {
	int (*frame)(struct call *call, struct frame *frame, struct error *err); /* a call_step */
	void (*drained)(struct call *call); /* `out` had a backlog and is now empty */
	void (*abandoned)(struct call *call); /* the host went away or broke the protocol */
};

struct call {
	struct watch watch;
	struct buf in, out;
	const struct call_ops *ops;
	void *owner;
	struct link link; /* for the owner's use; unlinked when the call ends */
	bool held, finished, failed, broken;
};

/* A stream that has left the loop, with the bytes already read from it. */
struct stream {
	int fd;
	struct buf in;
};

/* Takes over the non-blocking `fd`, even when it must refuse it. */
void call_accept(int fd, const struct call_ops *ops);

/* Sends whole frames, queueing what the stream will not take now. The owner bounds the queue. */
void call_send(struct call *call, const void *frames, size_t len);
/* Sends the last frames, then closes. */
void call_finish(struct call *call, const struct buf *frames);
void call_finish_ok(struct call *call);
void call_fail(struct call *call, const struct error *err);
void call_resume(struct call *call);

/* Frees a call that has sent nothing. Its request stays at the front of `in`. */
struct stream call_take(struct call *call);
/* May be called from any thread. */
void stream_close(struct stream *stream);

/* Fails, naming the frame's type, unless its whole payload was read and was sound. */
int request_check(const struct frame *frame, struct error *err);
