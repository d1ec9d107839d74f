/*
 * resolver_fuzz.c - a guest's DNS in datagrams and on a stream, and the site's resolvers' replies
 * by both, with the timers between them. Only an allowed name goes out, a query gets at most one
 * reply, a reply with the wrong id counts for nothing, and in the end nothing is left open.
 *
 *   Q  bytes                a datagram from the guest
 *   g  bytes                the guest sends these on its connection, which it opens if need be
 *   G                       it closes that
 *   R  u8 flags, bytes      a datagram to the newest lookup. Its id is made to match, or (1) not to
 *   S  u8 flags, bytes      the same on that lookup's connection, after its length
 *   s  bytes                any bytes there
 *   X                       the resolver hangs up
 */
#include "lib/test.h"

#include <sys/socket.h>

#include "common/replay.h"
#include "common/target.h"
#include "common/wire.h"
#include "lookup.h"
#include "resolver.h"
#include "rules.h"

#define TURNS 4
#define WRONG_ID 1
#define RESOLVER_ADDRESS 0xc0000235U /* 192.0.2.53 */

static struct guest *guest;
static int connection = -1;
static struct buf from_connection;
static size_t unanswered;
static bool has_true_reply;

static struct upstream {
	int fd;
	uint8_t id[NS_INT16SZ];
} upstreams[2] = { { -1 }, { -1 } }; /* datagrams, and a stream */

WRAP(struct resolvers, team_resolvers, UNUSED const struct guest *asker)
{
	return (struct resolvers){ 2, { RESOLVER_ADDRESS, RESOLVER_ADDRESS + 1 } };
}

WRAP(int, address_connect, int type, uint32_t address, uint16_t port, UNUSED struct error *failure)
{
	struct upstream *upstream = &upstreams[type == SOCK_STREAM];

	assert_in_range(address, RESOLVER_ADDRESS, RESOLVER_ADDRESS + 1);
	assert_int_equal(port, NS_DEFAULTPORT);
	drop_fd(&upstream->fd);
	return wire_open(type, &upstream->fd);
}

static void check_reply(struct reader reply)
{
	struct dns_addresses addresses;

	assert_true(reply.left >= NS_HFIXEDSZ);
	dns_read_reply(reply, &addresses);
	assert_true(has_true_reply || !addresses.count);
}

WRAP(ssize_t, sendto, UNUSED int fd, const void *bytes, size_t len, UNUSED int flags,
     UNUSED const struct sockaddr *to, UNUSED socklen_t to_len)
{
	assert_true(unanswered--);
	assert_in_range(len, 0, NS_PACKETSZ);
	check_reply(reader_of(bytes, len));
	return (ssize_t)len;
}

static void check_question(struct upstream *upstream, struct reader query)
{
	struct dns_question sent;
	const char *suffix;

	assert_int_equal(dns_read_query(query, &sent), ns_r_noerror);
	suffix = strchr(sent.name, '\0') - MIN(strlen(sent.name), strlen(OPEN_SUFFIX));
	assert_true(strcmp(sent.name, MIRROR) == 0 || strcmp(suffix, OPEN_SUFFIX) == 0);
	memcpy(upstream->id, query.at, NS_INT16SZ);
}

static void listen_to_all(void)
{
	AUTO_BUF struct buf datagram = { 0 }, framed = { 0 };
	struct reader message;

	wire_receive(upstreams[0].fd, &datagram);
	if (datagram.len)
		check_question(&upstreams[0], buf_reader(&datagram));
	wire_receive(upstreams[1].fd, &framed);
	if (dns_unframe(&framed, &message))
		check_question(&upstreams[1], message);
	wire_receive(connection, &from_connection);
	while (dns_unframe(&from_connection, &message)) {
		check_reply(message);
		buf_consume(&from_connection, NS_INT16SZ + message.left);
	}
}

static void settle(void)
{
	for (int i = 0; i < TURNS; i++) {
		loop_turn(0);
		listen_to_all();
	}
}

static void reply(const struct upstream *upstream, struct reader args)
{
	const bool is_wrong = reader_u8(&args) & WRONG_ID;
	AUTO_BUF struct buf message = { 0 }, framed = { 0 };

	if (args.bad || args.left < NS_INT16SZ)
		return;
	buf_add(&message, args.at, args.left);
	memcpy(message.data, upstream->id, NS_INT16SZ);
	message.data[0] ^= is_wrong;
	has_true_reply |= !is_wrong;
	dns_frame(&framed, &message);
	if (upstream == upstreams)
		wire_send(upstream->fd, message.data, message.len);
	else
		wire_send(upstream->fd, framed.data, framed.len);
}

static void send_on_connection(struct reader bytes)
{
	int far_end;

	if (connection < 0) {
		connection = wire_open(SOCK_STREAM, &far_end);
		if (resolver_take_connection(guest, far_end, &err) < 0)
			close(far_end);
	}
	wire_send(connection, bytes.at, bytes.left);
}

static void hang_up(void)
{
	close(take_fd(&connection));
	buf_free(&from_connection);
}

static void step(uint8_t op, struct reader args)
{
	unanswered += op == 'Q';
	has_true_reply |= op == 's';
	if (op == 'Q')
		resolver_take_datagram(guest, -1, &(struct sockaddr_in){ 0 }, args);
	else if (op == 'g')
		send_on_connection(args);
	else if (op == 'G')
		hang_up();
	else if (op == 'R' || op == 'S')
		reply(&upstreams[op == 'S'], args);
	else if (op == 's')
		wire_send(upstreams[1].fd, args.at, args.left);
	else if (op == 'X')
		close(take_fd(&upstreams[1].fd));
	settle();
}

static void setup(void)
{
	assert_ok(loop_open(&err));
	guest = rules_setup();
}

static void end(void)
{
	for (int minutes = 0; !list_empty(&guest->activities); minutes++) {
		assert_in_range(minutes, 0, 1000);
		replay_advance(60000);
		settle();
	}
	assert_int_equal(guest->counts[ACTIVITY_QUERY], 0);
	hang_up();
	for (size_t i = 0; i < ARRAY_LEN(upstreams); i++)
		close(take_fd(&upstreams[i].fd));
	lookup_forget_all();
	unanswered = 0;
	has_true_reply = false;
}

const struct target target = { setup, .step = step, .end = end };
