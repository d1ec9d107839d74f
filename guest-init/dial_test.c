#include "dial.h"

#include <netinet/in.h>

#include "testing.h"

/* A socket on a free loopback port. */
static int bind_loopback(uint16_t *port)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr = { htonl(INADDR_LOOPBACK) } };
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	socklen_t len = sizeof(address);

	if (fd < 0 || bind(fd, (void *)&address, len) < 0 ||
	    getsockname(fd, (void *)&address, &len) < 0)
		abort();
	*port = ntohs(address.sin_port);
	return fd;
}

/* `early` is sent along with the request. */
static void dial(struct peer *host, struct peer *server, const char *early)
{
	uint16_t port;
	AUTO_FD int listener = bind_loopback(&port);

	assert_int_equal(listen(listener, 1), 0);
	*host = peer_begin(FRAME_DIAL);
	buf_u16(&host->out, port);
	frame_end(&host->out, host->begun);
	buf_add(&host->out, early, strlen(early));
	AWAIT(peer_push(host));
	peer_expect(host, FRAME_OK);
	buf_consume(&host->in, host->delivered);
	*server = (struct peer){ .fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK) };
}

TEST(each_direction_ends_by_itself)
{
	AUTO_PEER struct peer host = { .fd = -1 }, server = { .fd = -1 };

	dial(&host, &server, "question");
	shutdown(host.fd, SHUT_WR);
	AWAIT(peer_pull(&server) == 0);
	assert_int_equal(server.in.len, 8);
	assert_memory_equal(server.in.data, "question", 8);

	assert_int_equal(write(server.fd, "answer", 6), 6);
	drop_fd(&server.fd);
	AWAIT(peer_pull(&host) == 0);
	assert_int_equal(host.in.len, 6);
	assert_memory_equal(host.in.data, "answer", 6);
}

static bool exchange(struct peer *a, struct peer *b, size_t len)
{
	peer_push(a);
	peer_push(b);
	peer_pull(a);
	peer_pull(b);
	return a->in.len == len && b->in.len == len;
}

TEST(bulk_passes_both_ways_at_once)
{
	AUTO_PEER struct peer host = { .fd = -1 }, server = { .fd = -1 };
	AUTO_BUF struct buf bytes = { 0 };

	dial(&host, &server, "");
	for (uint64_t i = 0; i < MIB; i++)
		buf_u64(&bytes, i);
	buf_add(&host.out, bytes.data, bytes.len);
	buf_add(&server.out, bytes.data, bytes.len);
	AWAIT(exchange(&host, &server, bytes.len));
	assert_memory_equal(host.in.data, bytes.data, bytes.len);
	assert_memory_equal(server.in.data, bytes.data, bytes.len);
}

TEST(a_server_learns_that_the_host_has_gone)
{
	AUTO_PEER struct peer host = { .fd = -1 }, server = { .fd = -1 };

	dial(&host, &server, "");
	drop_fd(&host.fd);
	AWAIT(send(server.fd, "x", 1, MSG_NOSIGNAL) < 0 && errno != EAGAIN);
}

TEST(a_closed_port_is_unavailable)
{
	uint16_t port;
	AUTO_FD int unlistening = bind_loopback(&port);
	AUTO_PEER struct peer peer = peer_begin(FRAME_DIAL);

	assert_true(unlistening >= 0);
	buf_u16(&peer.out, port);
	peer_end(&peer);
	peer_expect_error(&peer, ERR_UNAVAILABLE, "is not open");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_direction_ends_by_itself),
		cmocka_unit_test(bulk_passes_both_ways_at_once),
		cmocka_unit_test(a_server_learns_that_the_host_has_gone),
		cmocka_unit_test(a_closed_port_is_unavailable),
	};

	return cmocka_run_group_tests(tests, guest_open, guest_close);
}
