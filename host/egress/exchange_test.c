#include "exchange.h"

#include "testing.h"

#define HOST "Host: allowed.test\r\n"
#define GET "GET / HTTP/1.1\r\n" HOST
#define POST "POST / HTTP/1.1\r\n" HOST
#define OK "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
#define VALUE "dummy-value-1"
#define PLACEHOLDER "${e2b.secrets.key}"

static struct stream *guest, *server;
static int listener;

static void begin_with(struct policy_rule rule)
{
	listener = server_at(ALLOWED, 443);
	allow(rule);
}

static void connect_both(void)
{
	guest = guest_dial_tls("allowed.test");
	server = serve_tls(server_accept(listener), "allowed.test");
}

static void begin(void)
{
	begin_with((struct policy_rule){ NAMED("allowed.test") });
	connect_both();
}

static void begin_with_header_rule(void)
{
	world.request.headers[world.request.header_count++] =
		(struct policy_header){ "allowed.test", "Authorization", "Bearer " PLACEHOLDER };
	set_secret("key", "Authorization", VALUE);
	begin();
}

static void pass(struct stream *from, struct stream *to, const char *text)
{
	say(from, text);
	expect(to, text);
}

static void assert_refused(const char *request, const char *status, const char *words)
{
	for (; world.stream_count; world.stream_count--)
		stream_close(&world.streams[world.stream_count - 1]);
	connect_both();
	say(guest, request);
	expect_refusal(guest, status, words);
	expect_end(server);
}

TEST(requests_share_a_connection_and_each_is_recorded)
{
	const struct control_flow *flow;

	begin();
	say(guest,
	    "GET /a?private HTTP/1.1\r\n" HOST "\r\nHEAD /b HTTP/1.1\r\n" HOST "\r\n" GET "\r\n");
	expect(server, "GET /a?private HTTP/1.1\r\n" HOST "\r\n");
	assert_int_equal(server->in.len, 0);
	pass(server, guest, OK);
	expect(server, "HEAD /b HTTP/1.1\r\n" HOST "\r\n");
	pass(server, guest, "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n");
	expect(server, GET "\r\n");
	pass(server, guest, "HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\n");
	pass(guest, server, GET "Empty: \r\n\r\n");
	pass(server, guest,
	     "HTTP/1.1 200 \r\nTransfer-Encoding: chunked\r\n\r\n2;x=y\r\nok\r\n0\r\nSum: 1\r\n\r\n");
	pass(guest, server, GET "\r\n");
	flow = expect_flow(FLOW_REQUEST, true, "allow 1");
	assert_string_equal(flow->method, "GET");
	assert_string_equal(flow->path, "/a");
}

TEST(a_mirror_can_be_read_only)
{
	begin_with(
		(struct policy_rule){ NAMED("allowed.test"), .methods = "GET", .path = "/simple" });
	assert_refused("PUT /simple/a HTTP/1.1\r\n" HOST "Content-Length: 1\r\n\r\nx", "403",
		       "method");
	assert_refused("GET /admin HTTP/1.1\r\n" HOST "\r\n", "403", "path");
	assert_refused("GET /simple/%2e%2e/admin HTTP/1.1\r\n" HOST "\r\n", "403", "path");
	assert_refused("GET /simple HTTP/1.1\r\n" HOST "Content-Length: 1\r\n\r\nx", "403",
		       "method");
	assert_refused("GET /simple HTTP/1.1\r\n" HOST "X-HTTP-Method-Override: PUT\r\n\r\n", "403",
		       "method");
	assert_refused("GET /simple HTTP/1.1\r\n" HOST "X_Http_Method: PUT\r\n\r\n", "403",
		       "method");
	assert_refused("GET /simple HTTP/1.1\r\n" HOST "X-Original-URL: /admin\r\n\r\n", "403",
		       "path");
	assert_refused("GET /simple HTTP/1.1\r\n" HOST
		       "Connection: upgrade\r\nUpgrade: websocket\r\n\r\n",
		       "403", "method");

	connect_both();
	pass(guest, server, "GET /simple/a HTTP/1.1\r\n" HOST "\r\n");
	pass(server, guest, OK);
	say(guest, "DELETE /simple/a HTTP/1.1\r\n" HOST "\r\n");
	expect_refusal(guest, "403", "method");
	expect_end(server);
}

TEST(a_request_must_name_the_host_of_its_connection)
{
	begin_with((struct policy_rule){ NAMED("*.test") });
	assert_refused("GET / HTTP/1.1\r\nHost: other.test\r\n\r\n", "421", "Host");
	assert_refused("GET / HTTP/1.1\r\nHost: allowed.test:8443\r\n\r\n", "421", "Host");
	assert_refused("GET / HTTP/1.1\r\nHost: allowed.test:x@other.test\r\n\r\n", "421", "Host");
	assert_refused(GET "Host: other.test\r\n\r\n", "421", "Host");
	assert_refused("GET / HTTP/1.0\r\n\r\n", "421", "Host");
	assert_refused("GET https://other.test/ HTTP/1.1\r\n" HOST "\r\n", "400", "target");
	assert_refused("CONNECT other.test:443 HTTP/1.1\r\n" HOST "\r\n", "400", "target");
	connect_both();
	pass(guest, server, "GET / HTTP/1.1\r\nHost: ALLOWED.test.:443\r\n\r\n");
}

TEST(doubtful_framing_reaches_no_server)
{
	AUTO_FREE char *huge = xasprintf(GET "Big: %0*d\r\n\r\n", (int)HTTP_HEAD_MAX, 0);

	begin_with((struct policy_rule){ NAMED("allowed.test") });
	assert_refused(POST "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", "400",
		       "malformed");
	assert_refused(POST "Content-Length: 1\r\nContent-Length: 2\r\n\r\n", "400", "malformed");
	assert_refused(POST "Transfer-Encoding: gzip, chunked\r\n\r\n", "400", "Transfer-Encoding");
	assert_refused(POST "Transfer-Encoding:\r\n\r\n", "400", "Transfer-Encoding");
	assert_refused(GET "Folded: a\r\n b\r\n\r\n", "400", "malformed");
	assert_refused(GET "Bare: a\nb: c\r\n\r\n", "400", "malformed");
	assert_refused(huge, "400", "over 64 KiB");
}

TEST(bodies_pass_byte_for_byte_with_placeholders_left_alone)
{
	AUTO_BUF struct buf sent = { 0 }, got = { 0 };
	AUTO_HTTP struct http request = { 0 };

	begin_with_header_rule();
	say(guest, POST "Transfer-Encoding: chunked\r\nExpect: 100-continue\r\n\r\n");
	expect(server, POST "Transfer-Encoding: chunked\r\nExpect: 100-continue\r\n"
			    "Authorization: Bearer " VALUE "\r\n\r\n");
	pass(server, guest, "HTTP/1.1 100 Continue\r\n\r\n");
	pass(guest, server, "12\r\n" PLACEHOLDER "\r\n");
	say(guest, "0\r\nHost: other.test\r\n\r\n");
	expect(server, "0\r\n\r\n");
	pass(server, guest, OK);

	for (uint32_t i = 0; sent.len < MIB; i++)
		buf_u32(&sent, i * 2654435761U);
	buf_printf(&guest->out, POST "Content-Length: %zu\r\n\r\n", sent.len);
	buf_add(&guest->out, sent.data, sent.len);
	http_begin(&request, HTTP_REQUEST);
	request.body = &got;
	while (!request.is_whole) {
		UNTIL(server->in.len);
		stream_consume(server, (size_t)http_read(&request, &server->in, &err));
	}
	assert_int_equal(got.len, sent.len);
	assert_memory_equal(got.data, sent.data, sent.len);
}

TEST(a_rule_replaces_the_guests_header_and_an_echo_is_masked)
{
	begin_with_header_rule();
	say(guest, "GET /" PLACEHOLDER " HTTP/1.1\r\n" HOST
		   "authorization: Bearer mine\r\nConnection: authorization\r\n\r\n");
	expect(server, "GET /" PLACEHOLDER " HTTP/1.1\r\n" HOST
		       "Connection: keep-alive\r\nAuthorization: Bearer " VALUE "\r\n\r\n");
	say(server, "HTTP/1.1 302 Found\r\nLocation: /?" VALUE "\r\nContent-Length: 0\r\n\r\n");
	expect(guest,
	       "HTTP/1.1 302 Found\r\nLocation: /?*************\r\nContent-Length: 0\r\n\r\n");
	assert_string_equal(expect_flow(FLOW_REQUEST, true, "allow 1")->secrets, "key");
	assert_null(memmem(world.flows, sizeof(world.flows), VALUE, strlen(VALUE)));
	assert_refused("TRACE / HTTP/1.1\r\n" HOST "\r\n", "403", "TRACE");
}

TEST(an_open_connection_follows_a_secrets_changes)
{
	struct buf name = { 0 };

	begin_with_header_rule();
	set_secret("key", "Authorization", "second");
	say(guest, GET "\r\n");
	expect(server, GET "Authorization: Bearer second\r\n\r\n");
	pass(server, guest, OK);
	buf_text(&name, "key");
	order(EGRESS_SECRET_GONE, &name);
	say(guest, GET "\r\n");
	expect_refusal(guest, "403", "deleted secret");
	expect_end(server);
}

TEST(no_secret_goes_over_plain_http)
{
	begin_with_header_rule();
	guest = guest_dial(443);
	say(guest, GET "Authorization: " PLACEHOLDER "\r\n\r\n");
	server = server_accept(listener);
	expect(server, GET "Authorization: " PLACEHOLDER "\r\n\r\n");
	pass(server, guest, OK);
}

TEST(a_secret_goes_to_its_host_though_the_dialled_address_is_allowed)
{
	world.ceiling.allow[world.ceiling.allow_count++] = (struct policy_rule){ AT(DIALLED) };
	begin_with_header_rule();
	say(guest, GET "\r\n");
	expect(server, GET "Authorization: Bearer " VALUE "\r\n\r\n");
	assert_int_equal(expect_flow(FLOW_REQUEST, true, "")->address, ALLOWED);
}

TEST(only_a_websocket_can_upgrade)
{
	begin();
	pass(guest, server, GET "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n");
	pass(server, guest,
	     "HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\nfirst");
	pass(guest, server, "\x81 frame");

	connect_both();
	say(guest, GET "Connection: Upgrade\r\nUpgrade: h2c\r\nHTTP2-Settings: AA\r\n\r\n");
	expect(server, GET "Connection: keep-alive\r\n\r\n");
	say(server, "HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n\r\n");
	expect_refusal(guest, "502", "unasked");
}

TEST(a_reply_may_end_with_its_connection_but_a_short_one_is_reset)
{
	begin();
	pass(guest, server, GET "\r\n");
	server->ending = true;
	pass(server, guest, "HTTP/1.0 200 OK\r\n\r\nall of it");
	expect_end(guest);
	assert_false(guest->truncated);

	connect_both();
	pass(guest, server, GET "\r\n");
	pass(server, guest, "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\npart");
	server->ending = true;
	expect_end(guest);
	assert_true(guest->truncated);
}

TEST(the_last_reply_says_so)
{
	begin();
	pass(guest, server, GET "Connection: close\r\n\r\n");
	say(server, OK);
	expect(guest, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nok");
	expect_end(guest);
}

TEST(a_reply_that_comes_before_the_body_is_delivered)
{
	begin();
	pass(guest, server, POST "Content-Length: 99999\r\n\r\nsome");
	server->ending = true;
	pass(server, guest, "HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n");
	expect_end(guest);
	assert_false(guest->truncated);
}

TEST(a_changed_rule_ends_a_request_that_is_under_way)
{
	begin();
	pass(guest, server, POST "Content-Length: 9\r\n\r\nsome");
	world.ceiling.allow[0].methods = "GET";
	apply();
	expect_end(server);
	expect_flow(FLOW_PROXIED, false, "method");
}

TEST(a_server_whose_ca_is_dropped_is_cut_off)
{
	begin();
	pass(guest, server, GET "\r\n");
	world.ceiling.site_ca = "";
	apply();
	expect_end(server);
	expect_flow(FLOW_PROXIED, false, "CAs have changed");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_A_WORLD(requests_share_a_connection_and_each_is_recorded),
		IN_A_WORLD(a_mirror_can_be_read_only),
		IN_A_WORLD(a_request_must_name_the_host_of_its_connection),
		IN_A_WORLD(doubtful_framing_reaches_no_server),
		IN_A_WORLD(bodies_pass_byte_for_byte_with_placeholders_left_alone),
		IN_A_WORLD(a_rule_replaces_the_guests_header_and_an_echo_is_masked),
		IN_A_WORLD(an_open_connection_follows_a_secrets_changes),
		IN_A_WORLD(no_secret_goes_over_plain_http),
		IN_A_WORLD(a_secret_goes_to_its_host_though_the_dialled_address_is_allowed),
		IN_A_WORLD(only_a_websocket_can_upgrade),
		IN_A_WORLD(a_reply_may_end_with_its_connection_but_a_short_one_is_reset),
		IN_A_WORLD(the_last_reply_says_so),
		IN_A_WORLD(a_reply_that_comes_before_the_body_is_delivered),
		IN_A_WORLD(a_changed_rule_ends_a_request_that_is_under_way),
		IN_A_WORLD(a_server_whose_ca_is_dropped_is_cut_off),
	};

	return cmocka_run_group_tests(tests, seal_off, NULL);
}
