/*
 * worker.h - a call served by a thread of its own. File systems can block for as long as they
 * like, and the event loop must not.
 */
#pragma once

#include "call.h"
#include "scope.h"

struct worker {
	struct stream stream; /* blocking */
	struct buf out; /* sent by worker_flush(), and when the job returns */
	struct frame request; /* read as far as the path */
	struct scope scope;
	char *path; /* absolute */
	bool path_given; /* false if the request's was empty */

	int (*job)(struct worker *worker, struct error *err);
	struct buf request_bytes;
	size_t delivered; /* the length of the frame that worker_receive() gave last */
};

/*
 * Serves a request that begins with a user and a path by running `job` in a new thread. If the job
 * fails, its error is the last frame. Gives a call_step.
 */
int worker_start(struct call *call, struct frame *request,
		 int (*job)(struct worker *, struct error *), struct error *err);

int worker_flush(struct worker *worker, struct error *err);
/* Waits for the next frame, which stays valid until the one after. */
int worker_receive(struct worker *worker, struct frame *frame, struct error *err);
/* Sends what is in `out` and closes the stream, for a job that outlives its call. */
int worker_hang_up(struct worker *worker, struct error *err);
