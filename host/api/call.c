/*
 * call.c - buffered, non-blocking streams to guests.
 * Trusts: no byte from a guest, nor that it ever reads.
 */
#include "call.h"

#include <errno.h>
#include <sys/socket.h>

#include "bounds.h"
#include "control.h"
#include "gate.h"

#define REDIAL_DELAY_MS 5

static bool wants_input(const struct call *call)
{
	return !call->ended && (call->in.len < WINDOW || call->starved);
}

static void fill(struct call *call)
{
	static _Thread_local uint8_t bytes[FRAME_HEADER_LEN + FRAME_DATA_MAX];
	ssize_t len = recv(call->fd, bytes, sizeof(bytes), 0);

	if (len > 0)
		buf_add(&call->in, bytes, (size_t)len);
	else if (len == 0 || errno != EAGAIN)
		call->ended = true;
	call->starved = false;
	task_wake(call->owner);
}

static void on_ready(struct watch *watch, uint32_t events)
{
	struct call *call = CONTAINER_OF(watch, struct call, watch);

	/* A hang-up cannot be masked. What is left to read is there already, and needs no watch. */
	if (events & (EPOLLHUP | EPOLLERR)) {
		call->hung_up = true;
		watch_stop(watch);
	}
	if ((events & EPOLLIN) && wants_input(call))
		fill(call);
	task_wake(call->owner);
}

static void on_redial(struct timer *timer)
{
	task_wake(CONTAINER_OF(timer, struct call, redial)->owner);
}

static void give_up(struct call *call)
{
	call->ended = call->deaf = call->hung_up = true;
	task_wake(call->owner);
}

/* Nothing has been sent yet, so a gate that was shut for a pause or a rollback loses no call. */
static void dial(struct call *call)
{
	struct error err;

	if (call->reopening && !control_answer(call->reopening))
		return;
	call->gate_serial = gate_serial(call->sandbox);
	call->fd = gate_dial(call->sandbox);
	if (call->fd < 0 && errno == EAGAIN) {
		timer_start(&call->redial, REDIAL_DELAY_MS, on_redial);
	} else if (call->fd < 0 && call->reopen && !call->reopening) {
		gate_forget(call->sandbox);
		call->reopening = control_ask(call->reopen, NULL, call->owner);
	} else if (call->fd < 0 ||
		   watch_start(&call->watch, call->fd, EPOLLIN, on_ready, &err) < 0) {
		give_up(call);
	}
}

static void drain(struct call *call)
{
	bool was_full = !call_has_room(call);
	ssize_t len = call->deaf ? 0 : send(call->fd, call->out.data, call->out.len, MSG_NOSIGNAL);

	if (len < 0 && errno == EAGAIN)
		return;
	call->deaf = len <= 0;
	buf_consume(&call->out, call->deaf ? call->out.len : (size_t)len);
	if (was_full || call->deaf)
		task_wake(call->owner);
}

void call_flush(struct call *call)
{
	if (call->owner && call->fd < 0 && !call->ended)
		dial(call);
	if (!call->owner || call->fd < 0)
		return;
	if (call->out.len)
		drain(call);
	if (call->shutting && !call->shut && !call->out.len) {
		shutdown(call->fd, SHUT_WR);
		call->shut = true;
		task_wake(call->owner);
	}
	if (call->hung_up && wants_input(call))
		fill(call);
	watch_set(&call->watch, (wants_input(call) ? EPOLLIN : 0) | (call->out.len ? EPOLLOUT : 0));
}

void call_open(struct call *call, const char *sandbox, struct task *owner)
{
	call_close(call);
	call->owner = owner;
	call->fd = -1;
	TEXT_COPY(call->sandbox, sandbox);
}

int call_pair(struct call *call, struct task *owner, struct error *err)
{
	AUTO_FD int far_end = -1;
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) < 0)
		return fail_errno(err, "make a stream");
	call_open(call, "", owner);
	call->fd = pair[0];
	far_end = pair[1];
	if (watch_start(&call->watch, call->fd, EPOLLIN, on_ready, err) < 0)
		return -1;
	return take_fd(&far_end);
}

void call_close(struct call *call)
{
	if (!call->owner)
		return;
	watch_stop(&call->watch);
	timer_stop(&call->redial);
	control_release(call->reopening);
	drop_fd(&call->fd);
	buf_free(&call->in);
	buf_free(&call->out);
	*call = (struct call){ 0 };
}

bool call_has_room(const struct call *call)
{
	return call->out.len < WINDOW;
}

void call_add_data(struct call *call, enum frame_type type, const uint8_t *bytes, size_t len)
{
	for (size_t at = 0; at < len; at += FRAME_DATA_MAX)
		frame_add(&call->out, type, bytes + at, MIN(len - at, FRAME_DATA_MAX));
}

void call_shutdown(struct call *call)
{
	call->shutting = true;
}

int call_next(struct call *call, struct frame *frame, struct error *err)
{
	int result = frame_parse(&call->in, frame, err);

	if (result < 0) {
		err->kind = ERR_INTERNAL;
		return fail_wrap(err, "the guest broke the protocol");
	}
	if (result > 0)
		return frame->type == FRAME_ERROR ? frame_fail(frame, err) : 1;
	call->starved = true;
	call->lost = call->ended;
	return call->lost ? call_lost(call, err) : 0;
}

int call_reject(const struct frame *frame, struct error *err)
{
	return fail(err, ERR_INTERNAL, "the guest sent an unexpected or malformed frame of type %u",
		    frame->type);
}

int call_on_no_frame(UNUSED struct request *req, struct frame *frame, struct error *err)
{
	return call_reject(frame, err);
}

int call_lost(const struct call *call, struct error *err)
{
	return fail(err, ERR_UNAVAILABLE,
		    "the connection to sandbox %s ended before the call was complete",
		    call->sandbox);
}
