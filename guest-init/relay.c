/*
 * relay.c - one request at a time, so there is at most one to send again.
 * It needs nothing of the event loop, which may itself be waiting for a file on the mount.
 */
#include "relay.h"

#include <errno.h>
#include <linux/fuse.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <sys/socket.h>

#include "lib/guest_protocol.h"
#include "lib/holds.h"
#include "vsock.h"

#define STACK_LEN (64 * KIB)
#define MESSAGE_MAX (FUSE_DATA_MAX + 4 * KIB)
/* A request fails once it has had no stream for this long, or has seen so many of them break. */
#define PATIENCE_S 60
#define ATTEMPTS_MAX 16

struct relay {
	pthread_t thread;
	int fuse, listener, stop, stream;
	uint64_t session; /* random, so that no two copies of a guest go on with the same one */
	bool is_ended;
	bool owes_holds;
	struct holds holds;
	struct buf request, reply; /* frames; their memory is kept */
};

static void accept_stream(struct relay *relay)
{
	AUTO_FD int fd = vsock_accept(relay->listener);

	if (fd < 0 || getrandom(&relay->session, sizeof(relay->session), 0) < 0)
		return;
	drop_fd(&relay->stream);
	relay->stream = take_fd(&fd);
	relay->owes_holds = true;
}

/* False if the time passed, or something else came first: a new stream, or the end. */
static bool await(struct relay *relay, int fd, short events, int timeout_ms)
{
	struct pollfd polled[] = { { relay->stop, POLLIN, 0 },
				   { relay->listener, POLLIN, 0 },
				   { fd, events, 0 } };

	while (poll(polled, ARRAY_LEN(polled), timeout_ms) < 0 && errno == EINTR)
		continue;
	relay->is_ended |= polled[0].revents != 0;
	if (polled[1].revents)
		accept_stream(relay);
	return !relay->is_ended && !polled[1].revents && polled[2].revents;
}

/* After a send or a receive that gave `len`: whether to go on with this stream. */
static bool may_go_on(struct relay *relay, ssize_t len, short events)
{
	if (len > 0)
		return true;
	if (len == 0 || errno != EAGAIN) {
		drop_fd(&relay->stream);
		return false;
	}
	while (!await(relay, relay->stream, events, -1))
		if (relay->is_ended || relay->owes_holds)
			return false;
	return true;
}

static bool send_frame(struct relay *relay, const struct buf *frame)
{
	for (size_t sent = 0; sent < frame->len;) {
		const ssize_t len =
			send(relay->stream, frame->data + sent, frame->len - sent, MSG_NOSIGNAL);

		if (!may_go_on(relay, len, POLLOUT))
			return false;
		sent += (size_t)MAX(len, 0);
	}
	return true;
}

/* Gives whether there is a stream that is ready for a request. */
static bool greet(struct relay *relay)
{
	while (relay->owes_holds) {
		AUTO_BUF struct buf frame = { 0 };

		relay->owes_holds = false;
		frame_add(&frame, FRAME_HOLDS, relay->holds.ids.data, relay->holds.ids.len);
		send_frame(relay, &frame);
	}
	return relay->stream >= 0 && !relay->is_ended;
}

static bool receive_reply(struct relay *relay, struct frame *frame)
{
	struct buf *in = &relay->reply;
	struct error ignored;
	int found;

	for (in->len = 0; (found = frame_parse(in, frame, &ignored)) == 0;) {
		const size_t room = MESSAGE_MAX - in->len;
		const ssize_t len = recv(relay->stream, buf_reserve(in, room), room, 0);

		if (!may_go_on(relay, len, POLLIN))
			return false;
		in->len += (size_t)MAX(len, 0);
	}
	if (found < 0 || frame->type != FRAME_FUSE_REPLY)
		drop_fd(&relay->stream);
	return relay->stream >= 0;
}

/*
 * A request belongs to the first session that takes all of it. A stream that died while idle must
 * not be that one: after a restore, its session is another copy's too.
 * Seconds are counted, not measured, since a clock may leap while the guest is stopped.
 */
static bool exchange(struct relay *relay, struct frame *reply)
{
	bool was_sent = false;

	if (await(relay, relay->stream, POLLIN, 0)) /* a server never speaks first */
		drop_fd(&relay->stream);
	for (int attempts = 0, waits = 0;
	     attempts < ATTEMPTS_MAX && waits < PATIENCE_S && !relay->is_ended;) {
		if (!greet(relay)) {
			await(relay, -1, 0, 1000);
			waits++;
			continue;
		}
		attempts++;
		if (!was_sent)
			memcpy(relay->request.data + FRAME_HEADER_LEN, &relay->session,
			       sizeof(relay->session));
		if (!send_frame(relay, &relay->request))
			continue;
		was_sent = true;
		if (receive_reply(relay, reply))
			return true;
	}
	return false;
}

/* A write that fails is for a request that the kernel has given up. */
static void answer(struct relay *relay, struct reader request)
{
	struct fuse_out_header failure = { sizeof(failure), -EIO, 0 };
	struct reader fields = request;
	struct fuse_in_header header;
	struct frame reply;

	reader_copy(&fields, &header, sizeof(header));
	/* The server keeps nothing for a node that is known, and no request waits for long. */
	if (header.opcode == FUSE_FORGET || header.opcode == FUSE_BATCH_FORGET ||
	    header.opcode == FUSE_INTERRUPT)
		return;
	failure.unique = header.unique;
	if (!exchange(relay, &reply))
		reply.payload = reader_of(&failure, sizeof(failure));
	if (write(relay->fuse, reply.payload.at, reply.payload.left) > 0)
		holds_follow(&relay->holds, request, reply.payload);
}

static void take_request(struct relay *relay)
{
	struct buf *out = &relay->request;
	size_t begun;
	uint8_t *request;
	ssize_t len;

	out->len = 0;
	begun = frame_begin(out, FRAME_FUSE);
	buf_u64(out, 0);
	request = buf_reserve(out, MESSAGE_MAX);
	len = read(relay->fuse, request, MESSAGE_MAX);
	if (len <= 0) {
		relay->is_ended = len == 0 || errno == ENODEV; /* it has been unmounted */
		return;
	}
	out->len += (size_t)len;
	frame_end(out, begun);
	answer(relay, reader_of(request, (size_t)len));
}

/* After an unmount a stream is still kept, or the host would go on offering new ones. */
static void *run(void *argument)
{
	struct relay *relay = argument;

	while (!relay->is_ended) {
		greet(relay);
		if (await(relay, relay->fuse, POLLIN, -1))
			take_request(relay);
	}
	for (relay->is_ended = false; !relay->is_ended;)
		await(relay, -1, 0, -1);
	return NULL;
}

static void free_relay(struct relay *relay)
{
	drop_fd(&relay->fuse);
	drop_fd(&relay->listener);
	drop_fd(&relay->stop);
	drop_fd(&relay->stream);
	buf_free(&relay->holds.ids);
	buf_free(&relay->request);
	buf_free(&relay->reply);
	free(relay);
}

struct relay *relay_start(int fuse, int listener, struct error *err)
{
	struct relay *relay = xcalloc(1, sizeof(*relay));
	pthread_attr_t attributes;
	int failure;

	*relay = (struct relay){
		.fuse = fuse, .listener = listener, .stop = eventfd(0, EFD_CLOEXEC), .stream = -1
	};
	failure = relay->stop < 0 ? errno : 0;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_LEN);
	if (!failure)
		failure = pthread_create(&relay->thread, &attributes, run, relay);
	pthread_attr_destroy(&attributes);
	if (!failure)
		return relay;
	error_set(err, ERR_EXHAUSTED, "start a volume's relay: %s", strerror(failure));
	free_relay(relay);
	return NULL;
}

void relay_stop(struct relay *relay)
{
	eventfd_write(relay->stop, 1);
	pthread_join(relay->thread, NULL);
	free_relay(relay);
}
