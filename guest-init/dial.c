/*
 * dial.c - a relay on the event loop. Each direction holds at most one read, and passes its end
 * of file on by itself.
 */
#include "dial.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>

#include "network.h"

#define CONNECT_TIMEOUT_MS 10000 /* a listener with a full queue does not answer at all */

enum { HOST, GUEST };
enum { TRY_LOOPBACK, TRY_LOOPBACK6, TRY_ETHERNET, TRY_COUNT };

struct relay {
	struct stream stream;
	struct side {
		struct relay *relay;
		struct watch watch; /* idle while there is nothing to wait for */
		int fd;
		struct buf waiting; /* to be written here */
		bool ended; /* nothing more will be read here */
	} sides[2];
	uint16_t port;
	int attempt;
	struct timer timer;
};

static uint8_t scratch[FRAME_DATA_MAX];

static void relay_free(struct relay *relay)
{
	for (size_t i = 0; i < ARRAY_LEN(relay->sides); i++) {
		watch_stop(&relay->sides[i].watch);
		buf_free(&relay->sides[i].waiting);
	}
	timer_stop(&relay->timer);
	drop_fd(&relay->sides[GUEST].fd);
	stream_close(&relay->stream);
	free(relay);
}

static struct side *opposite(struct side *side)
{
	struct side *sides = side->relay->sides;

	return side == &sides[HOST] ? &sides[GUEST] : &sides[HOST];
}

/*
 * Gives how many bytes need not be kept. A side that takes no more may still have an answer to be
 * read, so only the direction towards it ends.
 */
static size_t transmit(struct side *to, const void *bytes, size_t len)
{
	ssize_t sent = send(to->fd, bytes, len, MSG_NOSIGNAL);

	if (sent >= 0)
		return (size_t)sent;
	if (errno == EAGAIN)
		return 0;
	opposite(to)->ended = true;
	return len;
}

static void receive(struct side *from)
{
	struct side *to = opposite(from);
	ssize_t got = recv(from->fd, scratch, sizeof(scratch), 0);

	if (got > 0) {
		size_t sent = transmit(to, scratch, (size_t)got);

		buf_add(&to->waiting, scratch + sent, (size_t)got - sent);
	} else if (got == 0 || errno != EAGAIN) {
		from->ended = true;
		shutdown(to->fd, SHUT_WR);
	}
}

static uint32_t interest(struct side *side)
{
	return (side->ended || opposite(side)->waiting.len ? 0 : EPOLLIN) |
	       (side->waiting.len ? EPOLLOUT : 0);
}

static void on_traffic(struct watch *watch, uint32_t events);

/* Frees the relay when both directions are done. */
static void update_interest(struct relay *relay)
{
	bool alive = false, sound = true;

	for (size_t i = 0; i < ARRAY_LEN(relay->sides); i++) {
		struct side *side = &relay->sides[i];
		uint32_t events = interest(side);
		struct error ignored;

		if (!events)
			watch_stop(&side->watch); /* a hang-up cannot be masked */
		else if (watch_active(&side->watch))
			watch_set(&side->watch, events);
		else
			sound &= watch_start(&side->watch, side->fd, events, on_traffic,
					     &ignored) == 0;
		alive |= events != 0;
	}
	if (!alive || !sound)
		relay_free(relay);
}

static void on_traffic(struct watch *watch, uint32_t events)
{
	struct side *side = CONTAINER_OF(watch, struct side, watch);

	if (side->waiting.len)
		buf_consume(&side->waiting, transmit(side, side->waiting.data, side->waiting.len));
	if (events != EPOLLOUT && (interest(side) & EPOLLIN))
		receive(side);
	update_interest(side->relay);
}

static void refuse(struct relay *relay, const char *cause)
{
	struct side *host = &relay->sides[HOST];
	struct error err;

	fail(&err, ERR_UNAVAILABLE, "port %u is not open: %s", relay->port, cause);
	frame_add_error(&host->waiting, &err);
	transmit(host, host->waiting.data, host->waiting.len);
	relay_free(relay);
}

static void on_timeout(struct timer *timer)
{
	refuse(CONTAINER_OF(timer, struct relay, timer), strerror(ETIMEDOUT));
}

static int begin_connect(int attempt, uint16_t port)
{
	const struct sockaddr_in6 v6 = {
		.sin6_family = AF_INET6,
		.sin6_port = htons(port),
		.sin6_addr = IN6ADDR_LOOPBACK_INIT,
	};
	const struct sockaddr_in v4 = {
		.sin_family = AF_INET,
		.sin_port = htons(port),
		.sin_addr.s_addr =
			htonl(attempt == TRY_LOOPBACK ? INADDR_LOOPBACK : NETWORK_ADDRESS),
	};
	bool is_v6 = attempt == TRY_LOOPBACK6;
	const struct sockaddr *address = is_v6 ? (const void *)&v6 : (const void *)&v4;
	AUTO_FD int fd = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	/* Binding fails if the address is no longer ours, so a dial never leaves the guest. */
	if (fd >= 0 && attempt == TRY_ETHERNET) {
		const struct sockaddr_in own = { .sin_family = AF_INET, .sin_addr = v4.sin_addr };

		if (bind(fd, (const void *)&own, sizeof(own)) < 0)
			return -1;
	}
	if (fd < 0 ||
	    (connect(fd, address, is_v6 ? sizeof(v6) : sizeof(v4)) < 0 && errno != EINPROGRESS))
		return -1;
	return take_fd(&fd);
}

static void on_connected(struct watch *watch, uint32_t events);

/* A server may listen on any one of the guest's addresses. */
static void try_next_address(struct relay *relay)
{
	struct side *guest = &relay->sides[GUEST];
	struct error ignored;

	while (relay->attempt < TRY_COUNT) {
		drop_fd(&guest->fd);
		guest->fd = begin_connect(relay->attempt++, relay->port);
		if (guest->fd >= 0 &&
		    watch_start(&guest->watch, guest->fd, EPOLLOUT, on_connected, &ignored) == 0)
			return;
	}
	refuse(relay, strerror(ECONNREFUSED));
}

static void on_connected(struct watch *watch, uint32_t events)
{
	struct side *guest = CONTAINER_OF(watch, struct side, watch);
	struct relay *relay = guest->relay;

	watch_stop(watch);
	if (events & EPOLLERR) {
		try_next_address(relay);
		return;
	}
	timer_stop(&relay->timer);
	setsockopt(guest->fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	frame_add(&relay->sides[HOST].waiting, FRAME_OK, NULL, 0);
	update_interest(relay);
}

int dial_serve(struct call *call, struct frame *request, struct error *err)
{
	uint16_t port = reader_u16(&request->payload);
	struct relay *relay;
	struct buf *in;

	if (request_check(request, err) < 0)
		return CALL_FAILED;
	if (port == 0)
		return fail(err, ERR_INVALID, "there is no port 0");
	relay = xcalloc(1, sizeof(*relay));
	relay->port = port;
	relay->stream = call_take(call);
	relay->sides[HOST] = (struct side){ .relay = relay, .fd = relay->stream.fd };
	relay->sides[GUEST] = (struct side){ .relay = relay, .fd = -1 };

	in = &relay->stream.in;
	buf_add(&relay->sides[GUEST].waiting, in->data + request->len, in->len - request->len);
	buf_free(in);
	timer_start(&relay->timer, CONNECT_TIMEOUT_MS, on_timeout);
	try_next_address(relay);
	return CALL_TAKEN;
}
