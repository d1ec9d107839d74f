/*
 * call.c - framed, non-blocking streams.
 * Trusts: the host, yet checks every frame.
 */
#include "call.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/socket.h>

static atomic_uint open_count;

static void update_interest(struct call *call)
{
	/* A failed call reads on until the host closes, so a reset cannot overtake the error. */
	bool closing = call->finished && !call->failed;
	uint32_t events = call->held ? EPOLLRDHUP : EPOLLIN;

	watch_set(&call->watch, events | (call->out.len || closing ? EPOLLOUT : 0));
}

/* Gives the number of bytes that need not be kept. */
static size_t transmit(struct call *call, const void *bytes, size_t len)
{
	ssize_t sent = call->broken ? -1 : send(call->watch.fd, bytes, len, MSG_NOSIGNAL);

	if (sent >= 0)
		return (size_t)sent;
	if (!call->broken && errno == EAGAIN)
		return 0;
	call->broken = true;
	return len;
}

void call_send(struct call *call, const void *frames, size_t len)
{
	size_t sent = call->out.len ? 0 : transmit(call, frames, len);

	buf_add(&call->out, (const uint8_t *)frames + sent, len - sent);
	update_interest(call);
}

void call_finish(struct call *call, const struct buf *frames)
{
	list_remove(&call->link);
	call->finished = true;
	call->held = false;
	call_send(call, frames->data, frames->len);
}

void call_finish_ok(struct call *call)
{
	AUTO_BUF struct buf reply = { 0 };

	frame_add(&reply, FRAME_OK, NULL, 0);
	call_finish(call, &reply);
}

void call_fail(struct call *call, const struct error *err)
{
	AUTO_BUF struct buf reply = { 0 };

	frame_add_error(&reply, err);
	call->failed = true;
	call_finish(call, &reply);
}

void call_resume(struct call *call)
{
	if (!call->held)
		return;
	call->held = false;
	watch_set(&call->watch, EPOLLIN | EPOLLOUT); /* the frame is waiting in `in` already */
}

struct stream call_take(struct call *call)
{
	struct stream stream = { .fd = call->watch.fd, .in = call->in };

	watch_stop(&call->watch);
	buf_free(&call->out);
	free(call);
	return stream;
}

void stream_close(struct stream *stream)
{
	drop_fd(&stream->fd);
	buf_free(&stream->in);
	open_count--;
}

static void abandon(struct call *call)
{
	list_remove(&call->link);
	if (!call->finished && call->ops->abandoned)
		call->ops->abandoned(call);
}

static void close_call(struct call *call)
{
	struct stream stream;

	abandon(call);
	stream = call_take(call);
	stream_close(&stream);
}

/* False at the end of the stream. Short reads come first because most requests are small. */
static bool receive(struct call *call)
{
	size_t room = call->in.len ? FRAME_DATA_MAX : KIB;
	ssize_t got = recv(call->watch.fd, buf_reserve(&call->in, room), room, 0);

	if (got > 0)
		call->in.len += (size_t)got;
	return got > 0 || (got < 0 && errno == EAGAIN);
}

/* False if the call was taken. */
static bool deliver(struct call *call)
{
	while (!call->finished && !call->held) {
		struct frame frame;
		struct error err;
		int step = frame_parse(&call->in, &frame, &err);

		if (step == 0)
			break;
		if (step > 0 && call->ops->frame)
			step = call->ops->frame(call, &frame, &err);
		else if (step > 0)
			step = fail(&err, ERR_INVALID, "frame type %u is out of place", frame.type);

		if (step == CALL_TAKEN)
			return false;
		if (step == CALL_NEXT)
			buf_consume(&call->in, frame.len);
		call->held = step == CALL_HOLD;
		if (step == CALL_FAILED) {
			abandon(call);
			call_fail(call, &err);
		}
	}
	if (call->finished)
		buf_free(&call->in);
	return true;
}

static void flush(struct call *call)
{
	if (!call->out.len)
		return;
	buf_consume(&call->out, transmit(call, call->out.data, call->out.len));
	if (!call->out.len && !call->finished && call->ops->drained)
		call->ops->drained(call);
}

static void on_ready(struct watch *watch, uint32_t events)
{
	struct call *call = CONTAINER_OF(watch, struct call, watch);
	bool ended = events & (EPOLLHUP | EPOLLERR | EPOLLRDHUP);

	if (ended || ((events & EPOLLIN) && !receive(call))) {
		close_call(call);
		return;
	}
	flush(call);
	if (!deliver(call))
		return;
	if (call->broken || (call->finished && !call->failed && !call->out.len))
		close_call(call);
	else
		update_interest(call);
}

static void refuse(struct stream *stream, const struct error *err)
{
	AUTO_BUF struct buf reply = { 0 };

	frame_add_error(&reply, err);
	send(stream->fd, reply.data, reply.len, MSG_NOSIGNAL);
	stream_close(stream);
}

void call_accept(int fd, const struct call_ops *ops)
{
	struct call *call = xcalloc(1, sizeof(*call));
	struct error err;

	call->ops = ops;
	list_init(&call->link);
	if (++open_count > CALLS_MAX)
		fail(&err, ERR_EXHAUSTED, "the sandbox has %d calls open, which is its limit",
		     CALLS_MAX);
	else if (watch_start(&call->watch, fd, EPOLLIN, on_ready, &err) == 0)
		return;
	free(call);
	refuse(&(struct stream){ .fd = fd }, &err);
}

int request_check(const struct frame *frame, struct error *err)
{
	if (!reader_done(&frame->payload))
		return fail(err, ERR_INVALID, "a frame of type %u is malformed", frame->type);
	return 0;
}
