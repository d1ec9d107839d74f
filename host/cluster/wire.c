/*
 * wire.c - TLS between nodes. A wire that is silent for as long as a lease lasts is cut.
 * Runs in: cluster. Trusts: nobody who has not finished the handshake.
 */
#include "wire.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <string.h>

#include "channel.h"
#include "lib/clock.h"
#include "lib/cluster_protocol.h"
#include "lib/loop.h"
#include "lib/message.h"
#include "trust.h"

#define STRANGERS_MAX 256 /* handshakes at once; a further one takes the place of the oldest */
#define READ_LEN (64 * KIB)
#define READS_PER_TURN 16
#define PINGS_PER_LEASE 4
#define ACCEPT_PAUSE_MS 100

struct wire {
	struct trunk trunk;
	struct link link; /* among the strangers, or else the others */
	struct watch watch;
	struct timer pulse, flush;
	SSL *ssl;
	struct party party;
	int dialler; /* its socket, until the far end has said something; else -1 */
	bool is_open, is_stranger;
	uint64_t heard_ms;
};

static struct watch listener;
static struct timer listener_pause;
static struct link strangers = { &strangers, &strangers }, others = { &others, &others };
static size_t stranger_count;

static void befriend(struct wire *wire)
{
	stranger_count -= wire->is_stranger;
	wire->is_stranger = false;
	list_remove(&wire->link);
	list_append(&others, &wire->link);
}

static void cut(struct wire *wire, const struct error *cause)
{
	if (wire->dialler >= 0)
		message_send(wire->dialler, cause, sizeof(*cause), NULL, 0, -1);
	drop_fd(&wire->dialler);
	if (wire->is_open)
		trunk_close(&wire->trunk);
	stranger_count -= wire->is_stranger;
	list_remove(&wire->link);
	timer_stop(&wire->pulse);
	timer_stop(&wire->flush);
	SSL_free(wire->ssl);
	watch_close(&wire->watch);
	free(wire);
}

/* Gives 0 if it only has to wait, and adds to `events`. */
static int check(struct wire *wire, int result, uint32_t *events, struct error *err)
{
	const int cause = errno, kind = SSL_get_error(wire->ssl, result);
	const char *reason = ERR_reason_error_string(ERR_peek_last_error());
	const bool is_explained =
		kind == SSL_ERROR_SSL && trust_explain(wire->ssl, wire->is_open, err) < 0;

	ERR_clear_error();
	*events |= kind == SSL_ERROR_WANT_WRITE ? EPOLLOUT : 0;
	if (kind == SSL_ERROR_WANT_READ || kind == SSL_ERROR_WANT_WRITE)
		return 0;
	if (is_explained)
		return -1;
	return fail(err, ERR_UNAVAILABLE, "%s",
		    kind == SSL_ERROR_SYSCALL && cause ? strerror(cause)
		    : reason			       ? reason
						       : "it closed the connection");
}

static void on_flush(struct timer *timer);

/* What one turn of the loop produces leaves together. */
static void on_output(struct trunk *trunk)
{
	struct wire *wire = CONTAINER_OF(trunk, struct wire, trunk);

	if (!timer_active(&wire->flush))
		timer_start(&wire->flush, 0, on_flush);
}

static int shake_hands(struct wire *wire, uint32_t *events, struct error *err)
{
	const int result = SSL_do_handshake(wire->ssl);
	int fd;

	if (result != 1)
		return check(wire, result, events, err);
	fd = wire->dialler >= 0 ? dup(wire->dialler)
				: gate_connect(CLUSTER_FD_PEERS, SOCK_SEQPACKET);
	if (fd < 0)
		return fail_errno(err, "join it to the supervisor");
	befriend(wire);
	trunk_open(&wire->trunk, fd, wire->dialler >= 0, on_output);
	wire->is_open = true;
	return 0;
}

static int receive(struct wire *wire, uint32_t *events, struct error *err)
{
	struct buf *in = &wire->trunk.in;

	for (int reads = 0; reads < READS_PER_TURN || SSL_has_pending(wire->ssl); reads++) {
		const int len = SSL_read(wire->ssl, buf_reserve(in, READ_LEN), READ_LEN);

		if (len <= 0)
			return check(wire, len, events, err);
		in->len += (size_t)len;
		wire->heard_ms = clock_mono_ms();
		drop_fd(&wire->dialler);
		if (trunk_receive(&wire->trunk, err) < 0)
			return -1;
	}
	return 0;
}

static int transmit(struct wire *wire, uint32_t *events, struct error *err)
{
	struct buf *out = &wire->trunk.out;
	int len = 1;

	while (out->len && (len = SSL_write(wire->ssl, out->data, (int)out->len)) > 0)
		buf_consume(out, (size_t)len);
	if (len <= 0 && check(wire, len, events, err) < 0)
		return -1;
	trunk_resume(&wire->trunk);
	if (!out->len && list_empty(&wire->trunk.channels))
		return fail(err, ERR_UNAVAILABLE, "it is no longer needed");
	return 0;
}

static void serve(struct wire *wire, bool may_receive)
{
	uint32_t events = EPOLLIN;
	struct error err;

	errno = 0;
	if ((!wire->is_open && shake_hands(wire, &events, &err) < 0) ||
	    (wire->is_open && ((may_receive && receive(wire, &events, &err) < 0) ||
			       transmit(wire, &events, &err) < 0)))
		cut(wire, &err);
	else
		watch_set(&wire->watch, events);
}

static void on_flush(struct timer *timer)
{
	serve(CONTAINER_OF(timer, struct wire, flush), false);
}

static void on_ready(struct watch *watch, UNUSED uint32_t events)
{
	serve(CONTAINER_OF(watch, struct wire, watch), true);
}

static void on_pulse(struct timer *timer)
{
	struct wire *wire = CONTAINER_OF(timer, struct wire, pulse);
	struct error err;

	if (clock_mono_ms() - wire->heard_ms >= setup.lease_s * 1000UL) {
		error_set(&err, ERR_UNAVAILABLE, "it was silent for %u s", setup.lease_s);
		cut(wire, &err);
		return;
	}
	if (wire->is_open && !wire->trunk.out.len)
		trunk_ping(&wire->trunk);
	timer_start(timer, setup.lease_s * 1000UL / PINGS_PER_LEASE, on_pulse);
}

/* Takes over both descriptors. With no `dialler`, it is a stranger's. */
static void wire_start(int fd, int dialler, uint32_t address)
{
	struct wire *wire = xcalloc(1, sizeof(*wire));
	struct error err;

	*wire = (struct wire){ .dialler = dialler,
			       .is_stranger = dialler < 0,
			       .heard_ms = clock_mono_ms() };
	wire->ssl = trust_begin(address, &wire->party);
	list_append(wire->is_stranger ? &strangers : &others, &wire->link);
	stranger_count += wire->is_stranger;
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	error_set(&err, ERR_UNAVAILABLE, "OpenSSL is out of memory");
	if (!wire->ssl || !SSL_set_fd(wire->ssl, fd) ||
	    watch_start(&wire->watch, fd, EPOLLIN | EPOLLOUT, on_ready, &err) < 0) {
		close(fd);
		cut(wire, &err);
		return;
	}
	timer_start(&wire->pulse, 0, on_pulse);
}

void wire_dial(uint32_t address, int fd)
{
	const struct sockaddr_in to = { .sin_family = AF_INET,
					.sin_port = htons(CLUSTER_PORT),
					.sin_addr = { htonl(address) } };
	AUTO_FD int sock = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
	struct error err;

	if (sock < 0 ||
	    (connect(sock, (const struct sockaddr *)&to, sizeof(to)) < 0 && errno != EINPROGRESS)) {
		error_set(&err, ERR_UNAVAILABLE, "%s", strerror(errno));
		message_send(fd, &err, sizeof(err), NULL, 0, -1);
		close(fd);
		return;
	}
	wire_start(take_fd(&sock), fd, address);
}

void wire_review(void)
{
	struct link *const lists[] = { &strangers, &others };

	for (size_t i = 0; i < ARRAY_LEN(lists); i++)
		LIST_EACH(wire, lists[i], struct wire, link)
			if (trust_has_lapsed(&wire->party))
				cut(wire,
				    &(struct error){ ERR_UNAVAILABLE, "it has been removed" });
}

static void on_listener_pause_over(UNUSED struct timer *timer)
{
	watch_set(&listener, EPOLLIN);
}

static void on_caller(struct watch *watch, UNUSED uint32_t events)
{
	const int fd = accept4(watch->fd, NULL, NULL, SOCK_NONBLOCK);

	if (fd < 0 && errno != EAGAIN) {
		watch_set(watch, 0);
		timer_start(&listener_pause, ACCEPT_PAUSE_MS, on_listener_pause_over);
	}
	if (fd >= 0)
		wire_start(fd, -1, 0);
	if (stranger_count > STRANGERS_MAX)
		cut(LIST_FIRST(&strangers, struct wire, link), &(struct error){ 0 });
}

int wire_setup(struct error *err)
{
	if (trust_setup(&setup.node, err) < 0)
		return -1;
	return watch_start(&listener, CLUSTER_FD_LISTENER, EPOLLIN, on_caller, err);
}
