/*
 * call.h - one stream to a guest. Its owner takes from `in`, adds to `out`, then calls
 * call_flush(), and is woken when either can move again. A zeroed call is closed.
 *
 * Reading stops while `in` is full, which is what holds back a guest that writes too fast.
 */
#pragma once

#include "lib/control_protocol.h"
#include "lib/guest_protocol.h"
#include "lib/loop.h"
#include "task.h"

struct call {
	struct buf in, out;
	bool ended; /* nothing more will be added to `in` */
	bool deaf; /* the guest takes no more: `out` is thrown away */
	bool lost; /* call_next() has failed because the stream ended */

	struct task *owner; /* NULL when closed */
	char sandbox[SANDBOX_ID_SIZE];
	int fd; /* -1 until the gate has taken the stream */
	struct watch watch;
	struct timer redial;
	bool hung_up, starved, shutting, shut;

	/* May be set after call_open(): what to ask the supervisor, once, if the gate has gone. */
	const struct control_request *reopen;
	struct question *reopening;
	uint64_t gate_serial; /* as it was at the dial */
};

/* Closes any earlier stream. A sandbox that has gone shows as a call that has ended. */
void call_open(struct call *call, const char *sandbox, struct task *owner);
/* Opens a stream that leads to no guest, and gives its far end, which the caller passes on. */
int call_pair(struct call *call, struct task *owner, struct error *err);
void call_close(struct call *call);
void call_flush(struct call *call);

bool call_has_room(const struct call *call);
/* Appends `bytes` as frames of `type`, each at most FRAME_DATA_MAX. */
void call_add_data(struct call *call, enum frame_type type, const uint8_t *bytes, size_t len);
/* Half-closes a dialled connection once all of `out` has gone, and then sets `shut`. */
void call_shutdown(struct call *call);

/*
 * 1 for a frame, which the caller then consumes from `in`; 0 if more must come. The guest's
 * FRAME_ERROR is a failure, and so is the end of the stream.
 */
int call_next(struct call *call, struct frame *frame, struct error *err);
/* Gives -1, with the error for a frame that is of the wrong type or does not parse. */
int call_reject(const struct frame *frame, struct error *err);
/* A frame_fn for while the guest has nothing to say but an error. */
struct request;
int call_on_no_frame(struct request *req, struct frame *frame, struct error *err);
/* Gives -1, with the error for a stream that ended too soon. */
int call_lost(const struct call *call, struct error *err);
