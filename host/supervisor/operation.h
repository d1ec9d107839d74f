/*
 * operation.h - slow work on one sandbox, one piece at a time.
 *
 * While one runs, its job has the sandbox's vm, history and merge to itself, and may read the
 * record and the profile. Nothing else changes the sandbox: calls wait their turn, and so do its
 * timers.
 */
#pragma once

#include "call.h"
#include "capture.h"
#include "sandbox.h"

struct operation;

struct operation_type {
	int (*work)(struct operation *, struct error *); /* on a thread of its own */
	/*
	 * On the loop; may be NULL. It may end the sandbox, or start another operation. If it
	 * leaves the call unanswered, that is then answered with `failure`, or with nothing.
	 */
	void (*finish)(struct operation *, const struct error *failure);
	bool leaves_guest_alone; /* so streams may be opened meanwhile */
};

struct operation {
	const struct operation_type *type;
	struct sandbox *sandbox;
	struct call *call; /* NULL if the appliance acts of itself */
	char actor[UUID_SIZE];
	struct job job;
};

/* Gives `size` zeroed bytes that begin with an operation, and are freed once it has finished. */
void *operation_new(size_t size, const struct operation_type *type, struct sandbox *sandbox,
		    struct call *call);
void operation_start(struct operation *operation);
/* For finish(), to answer the call itself. NULL if there is none. */
struct call *operation_take_call(struct operation *operation);

/* Whether it has an operation during which api is given no gate. */
bool operation_bars_calls(const struct sandbox *sandbox);
/* For a sandbox that has an operation: has the call dispatched again afterwards. */
int operation_defer(struct sandbox *sandbox, struct call *call, struct error *err);
/*
 * For whatever else has calls wait for one sandbox, so that all are held to the same limits.
 * `*count` is the length of the queue. The second gives its first call, and it must have one.
 */
int operation_queue(struct link *queue, size_t *count, struct call *call, struct error *err);
struct call *operation_dequeue(struct link *queue, size_t *count);

/* The rest are for work(). This one sees to it that the sandbox has a history. */
int operation_open_history(struct operation *operation, struct error *err);
/* Makes the directory `path`, and captures the running sandbox into it. */
int operation_capture(struct operation *operation, struct capture *capture, const char *path,
		      struct error *err);
/* To follow that, whether or not it worked, unless the guest is to stay paused. */
void operation_release(struct operation *operation, struct capture *capture);
