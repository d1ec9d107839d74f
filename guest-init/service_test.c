#include "service.h"

#include "testing.h"

TEST(an_unknown_or_control_request_is_refused)
{
	const int types[] = { 0, FRAME_OK, FRAME_RENEW, FRAME_CONFIGURE, FRAME_QUIESCE, 0xffff };

	for (size_t i = 0; i < ARRAY_LEN(types); i++) {
		AUTO_PEER struct peer peer = peer_begin((enum frame_type)types[i]);

		peer_end(&peer);
		peer_expect_error(&peer, ERR_UNSUPPORTED, "unknown");
	}
}

static void assert_malformed(int first, int last, const void *payload, size_t len)
{
	for (int type = first; type <= last; type++) {
		AUTO_PEER struct peer peer = peer_connect(service_accept);

		peer_send(&peer, (enum frame_type)type, payload, len);
		peer_expect_error(&peer, ERR_INVALID, "malformed");
	}
}

TEST(every_request_checks_its_payload)
{
	AUTO_BUF struct buf overlong = { 0 };

	assert_malformed(FRAME_START, FRAME_RESIZE, "\xff\xff\xff", 3);
	assert_malformed(FRAME_READ, FRAME_WATCHER_FREE, "\xff\xff\xff", 3);
	assert_malformed(FRAME_TRUST, FRAME_TRUST, "\xff\xff\xff", 3);
	assert_malformed(FRAME_DIAL, FRAME_VARIABLES, "\xff\xff\xff", 3);

	buf_text(&overlong, "");
	buf_text(&overlong, in_dir("untouched"));
	buf_add(&overlong, "\xff\xff\xff", 3);
	assert_malformed(FRAME_READ, FRAME_WATCHER_FREE, overlong.data, overlong.len);
	assert_int_equal(access("untouched", F_OK), -1);
}

TEST(a_bad_header_is_refused_before_its_payload)
{
	AUTO_PEER struct peer huge = peer_connect(service_accept);
	AUTO_PEER struct peer future = peer_connect(service_accept);

	assert_int_equal(write(huge.fd, "\xff\xff\xff\x7f\x20\0\1\0", 8), 8);
	peer_expect_error(&huge, ERR_INVALID, "over the limit");
	assert_int_equal(write(future.fd, "\0\0\0\0\x20\0\2\0", 8), 8);
	peer_expect_error(&future, ERR_UNSUPPORTED, "version 2");
}

TEST(a_request_may_arrive_a_byte_at_a_time)
{
	AUTO_PEER struct peer peer = peer_begin_path(FRAME_STAT, "/");

	frame_end(&peer.out, peer.begun);
	for (size_t i = 0; i < peer.out.len; i++) {
		assert_int_equal(write(peer.fd, peer.out.data + i, 1), 1);
		loop_turn(0);
	}
	peer_expect(&peer, FRAME_ENTRY);
	AWAIT(peer_pull(&peer) == 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_unknown_or_control_request_is_refused),
		cmocka_unit_test(every_request_checks_its_payload),
		cmocka_unit_test(a_bad_header_is_refused_before_its_payload),
		cmocka_unit_test(a_request_may_arrive_a_byte_at_a_time),
	};

	return cmocka_run_group_tests(tests, guest_open, guest_close);
}
