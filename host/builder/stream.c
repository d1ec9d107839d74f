/*
 * stream.c - frames to and from the guest.
 * Runs in: builder. Trusts: no byte from the guest.
 */
#include "stream.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "lib/clock.h"
#include "lib/message.h"

#define READ_LEN (256 * KIB)

void stream_close(struct stream *stream)
{
	drop_fd(&stream->fd);
	buf_free(&stream->out);
	buf_free(&stream->in);
}

static bool await_fd(int fd, short events, int wait_ms)
{
	return poll(&(struct pollfd){ fd, events, 0 }, 1, wait_ms) != 0;
}

static int fail_silent(struct error *err)
{
	return fail(err, ERR_DEADLINE, "the microVM has not answered for %d seconds",
		    STREAM_PATIENCE_MS / 1000);
}

static int fail_gone(struct error *err)
{
	return fail(err, ERR_INTERNAL, "the microVM has stopped; it may have run out of memory");
}

int stream_open(struct stream *stream, int gate, struct error *err)
{
	while ((stream->fd = gate_connect(gate, SOCK_STREAM)) < 0) {
		if (errno != EAGAIN)
			return fail_gone(err);
		if (!await_fd(gate, POLLOUT, STREAM_PATIENCE_MS))
			return fail_silent(err);
	}
	return stream_flush(stream, err);
}

/* No request is answered before it is whole, unless it has failed. */
static int hear_refusal(struct stream *stream, struct error *err)
{
	struct frame frame;

	if (stream_next(stream, &frame, err) < 0)
		return -1;
	return fail(err, ERR_INTERNAL, "the guest answered too early");
}

int stream_flush(struct stream *stream, struct error *err)
{
	while (stream->out.len) {
		const ssize_t sent =
			send(stream->fd, stream->out.data, stream->out.len, MSG_NOSIGNAL);
		struct pollfd ready = { stream->fd, POLLIN | POLLOUT, 0 };

		if (sent >= 0) {
			buf_consume(&stream->out, (size_t)sent);
			continue;
		}
		if (errno != EAGAIN)
			return hear_refusal(stream, err);
		if (poll(&ready, 1, STREAM_PATIENCE_MS) == 0)
			return fail_silent(err);
		if (ready.revents & POLLIN)
			return hear_refusal(stream, err);
	}
	return 0;
}

static void drop_taken(struct stream *stream)
{
	if (stream->taken)
		buf_consume(&stream->in, stream->taken);
	stream->taken = 0;
}

int stream_fill(struct stream *stream, int wait_ms, struct error *err)
{
	ssize_t len;

	drop_taken(stream);
	if (!await_fd(stream->fd, POLLIN, wait_ms))
		return 0;
	len = read(stream->fd, buf_reserve(&stream->in, READ_LEN), READ_LEN);
	if (len <= 0)
		return fail_gone(err);
	stream->in.len += (size_t)len;
	return 1;
}

int stream_poll(struct stream *stream, struct frame *frame, int wait_ms, struct error *err)
{
	const uint64_t due_ms = clock_mono_ms() + (uint64_t)wait_ms;
	int found;

	drop_taken(stream);
	while ((found = frame_parse(&stream->in, frame, err)) == 0) {
		const uint64_t now_ms = clock_mono_ms();

		found = stream_fill(stream, now_ms < due_ms ? (int)(due_ms - now_ms) : 0, err);
		if (found <= 0)
			return found;
	}
	if (found < 0)
		return -1;
	stream->taken = frame->len;
	return frame->type == FRAME_ERROR ? frame_fail(frame, err) : 1;
}

int stream_next(struct stream *stream, struct frame *frame, struct error *err)
{
	const int found = stream_poll(stream, frame, STREAM_PATIENCE_MS, err);

	return found == 0 ? fail_silent(err) : MIN(found, 0);
}

int stream_expect(struct stream *stream, enum frame_type type, struct frame *frame,
		  struct error *err)
{
	if (stream_next(stream, frame, err) < 0)
		return -1;
	if (frame->type != type)
		return fail(err, ERR_INTERNAL, "the guest sent frame %u in place of %u",
			    frame->type, type);
	return 0;
}

int stream_call(int gate, enum frame_type type, const struct buf *payload, struct error *err)
{
	AUTO_STREAM struct stream stream = STREAM_CLOSED;
	struct frame frame;

	frame_add(&stream.out, type, payload->data, payload->len);
	if (stream_open(&stream, gate, err) < 0)
		return -1;
	return stream_expect(&stream, FRAME_OK, &frame, err);
}
