/*
 * guest_link.c - asking guest-init, and waiting for the frame that ends its answer.
 * Runs in: vmm. Trusts: no frame. At most one is held, and a malformed one closes the stream.
 */
#include "guest_link.h"

#include <errno.h>
#include <sys/socket.h>

#include "lib/guest_protocol.h"
#include "virtio/devices.h"

void guest_link_close(struct guest_link *link)
{
	watch_close(&link->watch);
	buf_free(&link->in);
	buf_free(&link->out);
	link->awaited = 0;
}

static void flush(struct guest_link *link)
{
	ssize_t sent = send(link->watch.fd, link->out.data, link->out.len, MSG_NOSIGNAL);

	if (sent >= 0 || errno != EAGAIN)
		buf_consume(&link->out, sent >= 0 ? (size_t)sent : link->out.len);
	watch_set(&link->watch, link->out.len ? EPOLLIN | EPOLLOUT : EPOLLIN);
}

/* Gives 1 if the frame ends an answer well, -1 if badly, and 0 if more is to come. */
static int judge(struct frame *frame, struct error *err)
{
	uint8_t code, signal_number;

	if (frame->type == FRAME_ERROR)
		return frame_fail(frame, err);
	if (frame->type != FRAME_EXITED)
		return frame->type == FRAME_OK;
	code = reader_u8(&frame->payload);
	signal_number = reader_u8(&frame->payload);
	if (code || signal_number || !reader_done(&frame->payload))
		return fail(err, ERR_INTERNAL, "the command exited with %u, signal %u", code,
			    signal_number);
	return 1;
}

/* Gives false if the stream can be of no more use. */
static bool take_frames(struct guest_link *link)
{
	struct frame frame;
	struct error err;
	int parsed;

	while ((parsed = frame_parse(&link->in, &frame, &err)) > 0) {
		int verdict = judge(&frame, &err);

		buf_consume(&link->in, frame.len);
		if (link->awaited == 0)
			return false;
		if (verdict) {
			link->awaited--;
			link->answered(verdict < 0 ? &err : NULL);
		}
	}
	return parsed == 0;
}

static void on_ready(struct watch *watch, uint32_t events)
{
	struct guest_link *link = CONTAINER_OF(watch, struct guest_link, watch);
	uint8_t bytes[1024];
	ssize_t len;

	if (events & EPOLLOUT)
		flush(link);
	len = read(watch->fd, bytes, sizeof(bytes));
	if (len < 0 && errno == EAGAIN)
		return;
	if (len > 0)
		buf_add(&link->in, bytes, (size_t)len);
	if (len <= 0 || !take_frames(link)) {
		guest_link_close(link);
		link->closed(len > 0);
	}
}

int guest_link_open(struct guest_link *link, struct device *vsock, uint32_t port, struct error *err)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) < 0)
		return fail_errno(err, "open a stream to the guest");
	if (watch_start(&link->watch, pair[0], EPOLLIN, on_ready, err) < 0) {
		close(pair[0]);
		close(pair[1]);
		return -1;
	}
	vsock_connect(vsock, pair[1], port, false);
	return 0;
}

void guest_link_ask(struct guest_link *link, const void *frame, size_t len)
{
	link->awaited++;
	buf_add(&link->out, frame, len);
	flush(link);
}
