/*
 * listener.c - the two transparent sockets.
 * Trusts: the addresses on them, which the kernel's programs have set.
 */
#include "listener.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "dns.h"
#include "flow.h"
#include "lib/loop.h"
#include "link.h"
#include "resolver.h"

#define TAKEN_PER_TURN 32
#define PAUSE_MS 100

static struct watch streams, datagrams;
static struct timer pause_timer;

/* The order that names a sandbox is sent before its first packet, but may not have been read. */
static struct guest *find_guest(const struct sockaddr_in *from)
{
	uint32_t peer = ntohl(from->sin_addr.s_addr);

	if (!team_guest(peer))
		link_drain();
	return team_guest(peer);
}

static int admit(struct guest *guest, int fd, uint32_t address, uint16_t port)
{
	struct control_flow refusal = {
		.kind = FLOW_PROXIED, .protocol = POLICY_TCP, .port = port, .address = address
	};
	struct error err;
	int result;

	if (!link_can_record())
		result = fail(&err, ERR_UNAVAILABLE, "the flow log is behind");
	else if (address == GUEST_GATEWAY && port == DNS_PORT)
		result = resolver_take_connection(guest, fd, &err);
	else
		result = flow_open(guest, fd, address, port, &err);
	if (result < 0) {
		LINK_NOTE(refusal.rule, err.text);
		link_record(guest, &refusal);
	}
	return result;
}

static void take_connection(int fd, const struct sockaddr_in *from)
{
	static const struct linger at_once = { .l_onoff = 1 };
	struct guest *guest = find_guest(from);
	struct sockaddr_in to = { 0 };
	socklen_t len = sizeof(to);

	if (guest && getsockname(fd, (struct sockaddr *)&to, &len) == 0 &&
	    admit(guest, fd, ntohl(to.sin_addr.s_addr), ntohs(to.sin_port)) == 0)
		return;
	setsockopt(fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
	close(fd);
}

static void on_pause_over(UNUSED struct timer *timer)
{
	watch_set(&streams, EPOLLIN);
}

static void on_streams(struct watch *watch, UNUSED uint32_t events)
{
	for (int i = 0; i < TAKEN_PER_TURN; i++) {
		struct sockaddr_in from = { 0 };
		socklen_t len = sizeof(from);
		int fd = accept4(watch->fd, (struct sockaddr *)&from, &len,
				 SOCK_NONBLOCK | SOCK_CLOEXEC);

		if (fd >= 0) {
			take_connection(fd, &from);
		} else if (errno == EAGAIN) {
			return;
		} else if (errno != ECONNABORTED) {
			/* Descriptors or memory have run out, and the listener would stay ready. */
			watch_set(watch, 0);
			timer_start(&pause_timer, PAUSE_MS, on_pause_over);
			return;
		}
	}
}

static void on_datagrams(struct watch *watch, UNUSED uint32_t events)
{
	for (int i = 0; i < TAKEN_PER_TURN; i++) {
		uint8_t bytes[2 * KIB];
		struct sockaddr_in from = { 0 };
		socklen_t from_len = sizeof(from);
		ssize_t len = recvfrom(watch->fd, bytes, sizeof(bytes), 0, (struct sockaddr *)&from,
				       &from_len);
		struct guest *guest;

		if (len < 0)
			return;
		if ((guest = find_guest(&from)))
			resolver_take_datagram(guest, watch->fd, &from,
					       reader_of(bytes, (size_t)len));
	}
}

int listener_open(int streams_fd, int datagrams_fd, struct error *err)
{
	if (watch_start(&streams, streams_fd, EPOLLIN, on_streams, err) < 0)
		return -1;
	return watch_start(&datagrams, datagrams_fd, EPOLLIN, on_datagrams, err);
}

void listener_close(void)
{
	timer_stop(&pause_timer);
	watch_close(&streams);
	watch_close(&datagrams);
}
