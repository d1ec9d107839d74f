#include "guest_testing.h"

#define BY_NAME "host: 80-" ID ".example.test\n"
#define BY_HEADERS "host: api.test\ne2b-sandbox-id: " ID "\ne2b-sandbox-port: 80\n"

static void accept_dial(void)
{
	settle();
	guest_expect_call(FRAME_DIAL, "h", 80);
	guest_send(FRAME_OK, "");
}

static void assert_guest_got(const char *text)
{
	guest_read();
	assert_string_equal(bytes_as_text(&world.from_host), text);
	buf_free(&world.from_host);
}

static void exchange(const char *method, const char *headers, const char *reply)
{
	client_request(method, "/", headers, "");
	accept_dial();
	guest_read();
	guest_write(reply, strlen(reply));
}

static void a_guest_gets_no_credential_of_ours_and_no_header_for_one_hop(UNUSED void **state)
{
	world.traffic_token = "pass";
	world.mask_host = "${PORT}.inside:${PORT}";
	client_request("GET", "/a?b=%zz",
		       BY_HEADERS
		       "e2b-traffic-access-token: pass\nx-access-token: secret\n"
		       "x-api-key: e2b_00\ncookie: console=1\nconnection: x-hop\nx-hop: 1\n"
		       "x-redoubt-proof: half\nte: trailers\nauthorization: theirs\n",
		       "");
	accept_dial();
	assert_guest_got("GET /a?b=%zz HTTP/1.1\r\nHost: 80.inside:80\r\nauthorization: theirs\r\n"
			 "X-Forwarded-Host: api.test\r\nX-Forwarded-Proto: http\r\n"
			 "Connection: close\r\n\r\n");
	client_request("GET", "/", BY_HEADERS, "");
	assert_refused(403, "wrong token");
}

static void a_body_of_unknown_length_is_chunked_and_cookies_are_joined(UNUSED void **state)
{
	client_begin("POST", "/", BY_NAME "cookie: a=1\ncookie: b=2\nx-api-key: theirs\n");
	accept_dial();
	client_send(TEXT("0123456789"));
	client_end();
	assert_guest_got("POST / HTTP/1.1\r\nHost: 80-" ID ".example.test\r\nx-api-key: theirs\r\n"
			 "Cookie: a=1; b=2\r\nX-Forwarded-Proto: http\r\nConnection: close\r\n"
			 "Transfer-Encoding: chunked\r\n\r\na\r\n0123456789\r\n0\r\n\r\n");
}

static void neither_half_of_a_sign_in_reaches_a_guest_on_its_own_origin(UNUSED void **state)
{
	client_request("GET", "/",
		       BY_NAME "cookie: __Host-redoubt=1;a=1;\t__Host-redoubt=2\n"
			       "cookie: __Host-redoubt=3\nX-Redoubt-Proof: 4\n",
		       "");
	accept_dial();
	assert_guest_got("GET / HTTP/1.1\r\nHost: 80-" ID ".example.test\r\nCookie: a=1\r\n"
			 "X-Forwarded-Proto: http\r\nConnection: close\r\n\r\n");
}

static void a_reply_is_framed_anew_a_byte_at_a_time(UNUSED void **state)
{
	const char *reply =
		"HTTP/1.1 103 Hints\r\nLink: x\r\n\r\n"
		"HTTP/1.1 404 No\r\nEmpty:\r\nTransfer-Encoding: chunked\r\nA: b\r\n\r\n"
		"2\r\nhi\r\n0\r\nLate: 1\r\n\r\n";

	exchange("GET", BY_NAME, "");
	for (; *reply; reply++)
		guest_write(reply, 1);
	assert_refused(404, "hi");
	assert_false(world.req.reply.broken);
	assert_int_equal(world.req.reply.headers.count, 2);
	assert_header("a", "b");
}

static void nothing_after_a_reply_reaches_the_client(UNUSED void **state)
{
	exchange("GET", BY_NAME,
		 "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhiHTTP/1.1 200 OK\r\n\r\n");
	assert_string_equal(bytes_as_text(&world.received), "hi");
	exchange("HEAD", BY_NAME, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi");
	assert_true(world.req.reply.done);
	assert_int_equal(world.req.reply.length, 2);
	assert_int_equal(world.received.len, 0);
}

static void a_guest_cannot_act_for_the_apis_origin(UNUSED void **state)
{
	exchange("GET", BY_HEADERS,
		 "HTTP/1.1 200 OK\r\nSet-Cookie: a=1\r\nContent-Disposition: inline\r\n"
		 "Clear-Site-Data: \"*\"\r\nAlt-Svc: h2=\":1\"\r\nCache-Control: max-age=99\r\n"
		 "Content-Security-Policy: default-src *\r\nContent-Length: 0\r\n\r\n");
	assert_header("content-disposition", "attachment");
	assert_header("content-security-policy", "sandbox; default-src 'none'");
	assert_header("x-content-type-options", "nosniff");
	assert_header("cache-control", "no-store");
	assert_int_equal(world.req.reply.headers.count, 4);
}

#define WITH_LINK "HTTP/1.1 200 OK\r\nLink: <//a.test>; rel=preconnect\r\nContent-Length: 0\r\n\r\n"

static void a_browser_gets_no_link_on_the_apis_origin(UNUSED void **state)
{
	exchange("GET", BY_HEADERS "sec-fetch-site: same-origin\n", WITH_LINK);
	assert_null(pairs_get(&world.req.reply.headers, "link"));
}

static void a_program_gets_a_link(UNUSED void **state)
{
	exchange("GET", BY_HEADERS, WITH_LINK);
	assert_header("link", "<//a.test>; rel=preconnect");
}

static void what_is_not_http_is_a_bad_gateway(UNUSED void **state)
{
	static const char *const replies[] = {
		"SSH-2.0\r\n",
		"HTTP/1.1 000 None\r\n\r\n",
		"HTTP/1.1 999 Odd\r\n\r\n",
		"HTTP/1.1 200 OK\r\nA: b\rc\r\n\r\n",
		"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n",
		"HTTP/1.1 200 OK\r\nContent-Length: 9223372036854775808\r\n\r\n",
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip\r\n\r\n",
		"HTTP/1.1 101 Go\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n",
	};
	AUTO_FREE char *value = repeated('x', HEADER_BYTES_MAX);
	AUTO_FREE char *endless = xasprintf("HTTP/1.1 200 OK\r\nA: %s", value);

	for (size_t i = 0; i < ARRAY_LEN(replies); i++) {
		exchange("GET", BY_NAME, replies[i]);
		assert_refused(502, "not valid HTTP");
	}
	exchange("GET", BY_NAME, endless);
	assert_refused(502, "over the limit");
	exchange("GET", BY_NAME, "HTTP/1.1 200 OK\r\n");
	guest_hang_up();
	assert_refused(502, "before its reply was complete");
}

static void a_reply_that_ends_with_its_connection_is_whole_only_if_the_guest_lives(
	UNUSED void **state)
{
	for (int lives = 0; lives < 2; lives++) {
		exchange("GET", BY_NAME, "HTTP/1.0 200 OK\r\n\r\nall");
		guest_hang_up();
		guest_expect_call(FRAME_PROCESSES, "");
		assert_false(world.req.reply.done);
		if (lives)
			guest_send(FRAME_END, "");
		guest_hang_up();
		assert_refused(200, "all");
		assert_int_equal(world.req.reply.broken, !lives);
	}
}

static void a_closed_port_is_named(UNUSED void **state)
{
	client_request("GET", "/", BY_NAME, "");
	assert_true(guest_is_called());
	guest_send(FRAME_ERROR, "it", ERR_UNAVAILABLE, "refused");
	assert_refused(502, "port is not open");
}

static void open_tunnel(void)
{
	client_begin("GET", "/", BY_NAME "connection: upgrade\nupgrade: websocket\n");
	world.req.upgrade = true;
	client_end();
	accept_dial();
	guest_read();
	assert_non_null(strstr(bytes_as_text(&world.from_host), "Upgrade: websocket\r\n"));
	buf_free(&world.from_host);
	guest_write(
		TEXT("HTTP/1.1 101 Go\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\nfirst"));
	assert_int_equal(world.req.reply.status, 101);
	assert_header("upgrade", "websocket");
}

static void after_an_upgrade_bytes_and_half_closes_pass_both_ways(UNUSED void **state)
{
	open_tunnel();
	client_send(TEXT("ping"));
	assert_true(guest_read());
	client_end();
	assert_false(guest_read());
	assert_guest_got("ping");
	guest_write(TEXT(" last"));
	assert_false(world.req.reply.done);
	guest_hang_up();
	assert_refused(101, "first last");

	open_tunnel();
	shutdown(world.guest, SHUT_WR);
	client_send(TEXT("still"));
	assert_true(world.req.reply.shut && !world.req.reply.done);
	assert_guest_got("still");
	client_end();
	assert_true(world.req.reply.done);
}

static void a_side_that_does_not_read_holds_back_the_other(UNUSED void **state)
{
	AUTO_FREE char *much = repeated('x', 8 * MIB);

	exchange("GET", BY_NAME, "HTTP/1.1 200 OK\r\n\r\n");
	world.stalled = true;
	assert_true(guest_write(much, 8 * MIB) < 8 * MIB);
	assert_true(world.req.call.in.len + world.req.reply.body.len < 6 * WINDOW);

	client_begin("POST", "/", BY_NAME);
	accept_dial();
	for (size_t sent = 0; !world.req.body.len; sent += WINDOW) {
		assert_true(sent < 8 * MIB);
		client_send(much, WINDOW);
	}
	assert_true(world.req.call.out.len < 3 * WINDOW);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		world_test(a_guest_gets_no_credential_of_ours_and_no_header_for_one_hop),
		world_test(a_body_of_unknown_length_is_chunked_and_cookies_are_joined),
		world_test(neither_half_of_a_sign_in_reaches_a_guest_on_its_own_origin),
		world_test(a_reply_is_framed_anew_a_byte_at_a_time),
		world_test(nothing_after_a_reply_reaches_the_client),
		world_test(a_guest_cannot_act_for_the_apis_origin),
		world_test(a_browser_gets_no_link_on_the_apis_origin),
		world_test(a_program_gets_a_link),
		world_test(what_is_not_http_is_a_bad_gateway),
		world_test(a_reply_that_ends_with_its_connection_is_whole_only_if_the_guest_lives),
		world_test(a_closed_port_is_named),
		world_test(after_an_upgrade_bytes_and_half_closes_pass_both_ways),
		world_test(a_side_that_does_not_read_holds_back_the_other),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
