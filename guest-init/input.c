/*
 * input.c - from frames to a pipe or a terminal, with back-pressure.
 */
#include "input.h"

#include <errno.h>

void input_open(struct input *input, int fd, bool terminal)
{
	*input = (struct input){ .fd = fd, .terminal = terminal };
	list_init(&input->feeders);
}

static void stop_waiting(struct input *input)
{
	watch_stop(&input->watch);
	buf_free(&input->waiting);
	if (input->closing)
		drop_fd(&input->fd);
	LIST_EACH(call, &input->feeders, struct call, link)
		call_resume(call);
}

static void shut(struct input *input)
{
	input->closing = true;
	stop_waiting(input);
}

/* Gives how many bytes were taken, or -1 if none ever will be. */
static ssize_t offer(struct input *input, const void *bytes, size_t len)
{
	ssize_t written = write(input->fd, bytes, len);

	return written < 0 && errno == EAGAIN ? 0 : written;
}

static void on_writable(struct watch *watch, uint32_t events)
{
	struct input *input = CONTAINER_OF(watch, struct input, watch);
	ssize_t written = offer(input, input->waiting.data, input->waiting.len);

	if (written < 0 || (events & (EPOLLHUP | EPOLLERR))) {
		shut(input);
		return;
	}
	buf_consume(&input->waiting, (size_t)written);
	if (!input->waiting.len)
		stop_waiting(input);
}

static int accept_bytes(struct input *input, struct reader bytes, struct error *err)
{
	ssize_t written = offer(input, bytes.at, bytes.left);

	if (written < 0) {
		shut(input);
		return fail(err, ERR_INTERNAL, "the process has closed its input");
	}
	if ((size_t)written == bytes.left)
		return CALL_NEXT;
	if (watch_start(&input->watch, input->fd, EPOLLOUT, on_writable, err) < 0)
		return CALL_FAILED;
	buf_add(&input->waiting, bytes.at + written, bytes.left - (size_t)written);
	return CALL_NEXT;
}

static int on_frame(struct call *call, struct frame *frame, struct error *err)
{
	struct input *input = call->owner;

	if (frame->type == FRAME_END) {
		call_finish_ok(call);
		return CALL_NEXT;
	}
	if (frame->type != FRAME_STDIN && frame->type != FRAME_PTY)
		return fail(err, ERR_INVALID, "frame type %u is not input", frame->type);
	if (!input)
		return fail(err, ERR_NOT_FOUND, "the process has ended");
	if (frame->type == FRAME_STDIN && input->terminal)
		return fail(err, ERR_INTERNAL, "the process has a terminal: send to its PTY");
	if (frame->type == FRAME_PTY && !input->terminal)
		return fail(err, ERR_INTERNAL, "the process has no PTY: send to its stdin");
	if (input->fd < 0 || input->closing)
		return fail(err, ERR_INTERNAL, "the process's stdin is not enabled or was closed");
	return input->waiting.len ? CALL_HOLD : accept_bytes(input, frame->payload, err);
}

void input_feed(struct input *input, struct call *call)
{
	static const struct call_ops feeder_ops = { .frame = on_frame };

	call->ops = &feeder_ops;
	call->owner = input;
	list_append(&input->feeders, &call->link);
}

int input_end(struct input *input, struct error *err)
{
	if (input->terminal)
		return fail(err, ERR_INTERNAL, "a PTY has no stdin to close: send it Ctrl-D");
	input->closing = true;
	if (!input->waiting.len)
		stop_waiting(input);
	return 0;
}

void input_close(struct input *input)
{
	shut(input);
	LIST_EACH(call, &input->feeders, struct call, link) {
		call->owner = NULL;
		list_remove(&call->link);
	}
}
