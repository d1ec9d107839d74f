#include "flow.h"

#include "testing.h"

#define GET "GET / HTTP/1.1\r\nHost: allowed.test\r\n\r\n"

static void expect_alert(struct stream *guest, const char *words)
{
	UNTIL(guest->ended);
	assert_false(SSL_is_init_finished(guest->ssl));
	if (!strstr(guest->fault, words))
		fail_with_error(words, guest->fault);
}

static void open_opaque(struct stream **guest, struct stream **server)
{
	int listener = server_at(ALLOWED, 443);

	allow((struct policy_rule){ NAMED("allowed.test"), .opaque = true });
	*guest = guest_dial_tls("allowed.test");
	*server = serve_tls(server_accept(listener), "allowed.test");
	say(*guest, "not HTTP");
	expect(*server, "not HTTP");
}

TEST(an_opaque_rule_relays_tls_unread_with_its_half_close)
{
	struct stream *guest, *server;

	open_opaque(&guest, &server);
	guest->ending = true;
	expect_end(server);
	say(server, "still open");
	server->ending = true;
	expect(guest, "still open");
	expect_end(guest);
	assert_int_equal(expect_flow(FLOW_PROXIED, true, "allow 1")->address, ALLOWED);
	UNTIL(team_guest(PEER)->counts[ACTIVITY_CONNECTION] == 0);
}

TEST(a_name_that_is_not_allowed_is_neither_resolved_nor_dialled)
{
	int listener = server_at(OTHER, 443);

	allow((struct policy_rule){ NAMED("allowed.test") });
	expect_alert(guest_dial_tls("other.test"), "access denied");
	expect_alert(guest_dial_tls("127.0.1.1"), "access denied"); /* which sends no name */
	assert_string_equal(expect_flow(FLOW_PROXIED, false, "no rule")->name, "other.test");
	assert_int_equal(world.heard.len, 0);
	assert_never_dialled(listener);
}

TEST(plain_http_is_refused_in_words_and_anything_else_by_a_reset)
{
	struct stream *guest = guest_dial(443);

	say(guest, GET);
	expect_refusal(guest, "403", "no rule allows it");
	guest = guest_dial(443);
	say(guest, "SSH-2.0-test\r\n");
	expect_end(guest);
	assert_true(guest->truncated);
}

TEST(a_name_that_leads_to_a_closed_range_is_not_dialled)
{
	int listener = server_at(CLOSED, 443);

	world.allowed_is_at = CLOSED;
	allow((struct policy_rule){ NAMED("allowed.test") });
	expect_alert(guest_dial_tls("allowed.test"), "access denied");
	assert_int_equal(expect_flow(FLOW_PROXIED, false, "special range")->address, CLOSED);
	assert_never_dialled(listener);
}

TEST(a_server_that_is_down_is_named_as_the_cause)
{
	struct stream *guest;

	allow((struct policy_rule){ NAMED("allowed.test") });
	guest = guest_dial(443);
	say(guest, GET);
	expect_refusal(guest, "502", "Connection refused");
}

TEST(a_server_for_another_name_or_from_another_ca_fails_the_guests_handshake)
{
	int listener = server_at(ALLOWED, 443);
	struct stream *guest;

	allow((struct policy_rule){ NAMED("allowed.test") });
	guest = guest_dial_tls("allowed.test");
	expect_end(serve_tls(server_accept(listener), "other.test"));
	expect_alert(guest, "handshake failure");
	expect_flow(FLOW_PROXIED, false, "hostname mismatch");

	world.ceiling.site_ca = "";
	apply();
	guest = guest_dial_tls("allowed.test");
	expect_end(serve_tls(server_accept(listener), "allowed.test"));
	expect_alert(guest, "handshake failure");
	expect_flow(FLOW_PROXIED, false, "issuer");
	assert_null(find_flow(FLOW_PROXIED, true, ""));
}

TEST(a_hello_may_come_in_pieces)
{
	int listener = server_at(ALLOWED, 443);
	BIO *wire = BIO_new(BIO_s_mem());
	struct stream *guest;
	char *hello;
	size_t len;
	SSL *ssl;

	allow((struct policy_rule){ NAMED("allowed.test"), .opaque = true });
	ssl = tls_new_client("allowed.test", "", &err);
	SSL_set_bio(ssl, BIO_new(BIO_s_mem()), wire);
	SSL_do_handshake(ssl);
	len = (size_t)BIO_get_mem_data(wire, &hello);
	guest = guest_dial(443);
	for (size_t at = 0; at < len; at += 37) {
		buf_add(&guest->out, hello + at, MIN(len - at, 37));
		UNTIL(!guest->out.len);
	}
	expect_bytes(server_accept(listener), hello, len);
	SSL_free(ssl);
}

TEST(a_guest_that_reads_nothing_holds_the_server_back)
{
	static uint8_t block[64 * KIB];
	int listener = server_at(ALLOWED, 443);
	struct stream *guest, *server;
	size_t sent = 0, got = 0;

	allow((struct policy_rule){ NAMED("allowed.test"), .opaque = true });
	guest = guest_dial(443);
	say(guest, GET);
	server = server_accept(listener);
	for (int stalled = 0; stalled < 100; stalled++) {
		if (!server->out.len) {
			buf_add(&server->out, block, sizeof(block));
			sent += sizeof(block);
			stalled = 0;
		}
		assert_true(sent < 256 * MIB);
		world_turn(UINT64_MAX, "");
	}
	while (got < sent) {
		UNTIL(guest->in.len);
		got += guest->in.len;
		stream_consume(guest, guest->in.len);
	}
	assert_int_equal(got, sent);
}

TEST(a_servers_reset_reaches_the_guest_as_one)
{
	struct stream *guest, *server;

	open_opaque(&guest, &server);
	stream_abort(server);
	expect_end(guest);
	assert_true(guest->truncated);
}

TEST(a_changed_policy_ends_only_the_flows_that_it_refuses)
{
	struct stream *guest, *server;

	open_opaque(&guest, &server);
	allow((struct policy_rule){ NAMED("other.test") });
	say(guest, "more");
	expect(server, "more");
	world.request.offline = true;
	apply();
	expect_end(guest);
	expect_end(server);
	expect_flow(FLOW_PROXIED, false, "internet access is off");
}

TEST(a_rule_that_stops_being_opaque_ends_its_flows)
{
	struct stream *guest, *server;

	open_opaque(&guest, &server);
	world.ceiling.allow[0].opaque = false;
	apply();
	expect_end(server);
	expect_flow(FLOW_PROXIED, false, "inspected");
}

TEST(a_sandbox_that_has_gone_keeps_no_flow_and_gets_no_new_one)
{
	struct stream *guest, *server;

	open_opaque(&guest, &server);
	order(EGRESS_SANDBOX_GONE, &(struct buf){ 0 });
	expect_end(server);
	expect_end(guest_dial(443));
}

TEST(all_flows_end_with_the_supervisor)
{
	struct stream *guest, *server;

	open_opaque(&guest, &server);
	assert_ok(shutdown(world.link_fd, SHUT_RDWR));
	expect_end(server);
	expect_end(guest_dial(443));
}

TEST(a_sandbox_has_only_so_many_connections)
{
	struct stream *guest, *server;

	world.request.flows = 1;
	open_opaque(&guest, &server);
	expect_end(guest_dial(443));
	expect_flow(FLOW_PROXIED, false, "limit of 1 connections");
}

TEST(at_an_allowed_address_the_server_may_speak_first)
{
	int listener = server_at(OTHER, 25), pair[2];
	struct stream *guest;

	allow((struct policy_rule){ AT(OTHER) });
	assert_ok(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair));
	assert_ok(flow_open(team_guest(PEER), pair[0], OTHER, 25, &err));
	guest = new_stream(pair[1]);
	say(server_accept(listener), "220 ready\r\n");
	expect(guest, "220 ready\r\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_A_WORLD(an_opaque_rule_relays_tls_unread_with_its_half_close),
		IN_A_WORLD(a_name_that_is_not_allowed_is_neither_resolved_nor_dialled),
		IN_A_WORLD(plain_http_is_refused_in_words_and_anything_else_by_a_reset),
		IN_A_WORLD(a_name_that_leads_to_a_closed_range_is_not_dialled),
		IN_A_WORLD(a_server_that_is_down_is_named_as_the_cause),
		IN_A_WORLD(a_server_for_another_name_or_from_another_ca_fails_the_guests_handshake),
		IN_A_WORLD(a_hello_may_come_in_pieces),
		IN_A_WORLD(a_guest_that_reads_nothing_holds_the_server_back),
		IN_A_WORLD(a_servers_reset_reaches_the_guest_as_one),
		IN_A_WORLD(a_changed_policy_ends_only_the_flows_that_it_refuses),
		IN_A_WORLD(a_rule_that_stops_being_opaque_ends_its_flows),
		IN_A_WORLD(a_sandbox_that_has_gone_keeps_no_flow_and_gets_no_new_one),
		IN_A_WORLD(all_flows_end_with_the_supervisor),
		IN_A_WORLD(a_sandbox_has_only_so_many_connections),
		IN_A_WORLD(at_an_allowed_address_the_server_may_speak_first),
	};

	return cmocka_run_group_tests(tests, seal_off, NULL);
}
