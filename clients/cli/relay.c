/*
 * relay.c - a two-way copy that holds one read's worth of bytes in each direction.
 * Runs in: redoubt. Trusts: nothing; bytes are never looked at.
 */
#include "relay.h"

#include <errno.h>
#include <poll.h>

#define READ_SIZE (16 * KIB)

struct flow {
	struct connection *from, *to;
	struct buf *held;
	bool drained, finished;
};

/* Makes one call. Gives 1 if it got anywhere, or else 0 and what to wait for. */
static int advance(struct flow *flow, struct pollfd *wait, struct error *err)
{
	struct connection *conn = flow->held->len || flow->drained ? flow->to : flow->from;
	struct buf *held = flow->held;
	ssize_t result;

	*wait = (struct pollfd){ .fd = -1 };
	if (flow->finished)
		return 0;
	if (held->len) {
		result = connection_write(conn, held->data, held->len, err);
		buf_consume(held, (size_t)MAX(result, 0));
	} else if (flow->drained) {
		result = connection_finish(conn, err);
		flow->finished = result == 0;
	} else {
		result = connection_read(conn, buf_reserve(held, READ_SIZE), READ_SIZE, err);
		held->len += (size_t)MAX(result, 0);
		flow->drained = result == 0;
	}
	if (result != CONNECTION_AGAIN)
		return result < 0 ? -1 : 1;
	*wait = (struct pollfd){ .fd = conn->fd, .events = conn->wants };
	return 0;
}

int relay_run(struct connection *near, struct connection *far, struct buf *early, struct error *err)
{
	AUTO_BUF struct buf outgoing = { 0 };
	struct flow out = { .from = near, .to = far, .held = &outgoing };
	struct flow in = { .from = far, .to = near, .held = early };

	while (!out.finished || !in.finished) {
		struct pollfd waits[2];
		int sent = advance(&out, &waits[0], err);
		int received = sent < 0 ? -1 : advance(&in, &waits[1], err);

		if (received < 0)
			return -1;
		if (!sent && !received && poll(waits, ARRAY_LEN(waits), -1) < 0 && errno != EINTR)
			return fail_errno(err, "poll");
	}
	return 0;
}
