#include "upstream.h"

#include "testing.h"

#define GET "GET / HTTP/1.1\r\nHost: far.test\r\n\r\n"
#define BYTES(text) text, sizeof(text) - 1
#define SOCKS_REQUEST "\5\1\0\3\10far.test\1\xbb"
#define SOCKS_SUCCESS "\5\0\0\1\0\0\0\0\0\0"

static int listener;

/* The resolver does not know far.test. */
static void use_proxy(struct policy *layer, struct policy_proxy proxy)
{
	listener = server_at(PROXY, 1080);
	layer->proxy = proxy;
	layer->proxy.port = 1080;
	allow((struct policy_rule){ .name = "far.test" });
}

static struct stream *guest_get(void)
{
	struct stream *guest = guest_dial(443);

	say(guest, GET);
	return guest;
}

TEST(an_http_proxy_is_asked_by_name_and_tls_is_verified_through_it)
{
	struct stream *guest, *proxy;

	use_proxy(&world.ceiling, (struct policy_proxy){ .kind = POLICY_PROXY_HTTP,
							 .host = "proxy.test",
							 .user = "me",
							 .password = "pw" });
	guest = guest_dial_tls("far.test");
	proxy = server_accept(listener);
	expect(proxy, "CONNECT far.test:443 HTTP/1.1\r\nHost: far.test:443\r\n"
		      "Proxy-Authorization: Basic bWU6cHc=\r\n\r\n");
	say(proxy, "HTTP/1.0 200 Connected\r\n\r\n");
	UNTIL(!proxy->out.len);
	serve_tls(proxy, "far.test");
	say(guest, GET);
	expect(proxy, GET);
}

TEST(a_proxys_refusal_is_named)
{
	struct stream *guest;

	use_proxy(&world.ceiling,
		  (struct policy_proxy){ .kind = POLICY_PROXY_HTTP, .host = "127.0.1.3" });
	guest = guest_get();
	say(server_accept(listener), "HTTP/1.1 407 Who\r\n\r\n");
	expect_refusal(guest, "502", "the upstream proxy: it answered 407");
}

TEST(the_sites_own_hosts_go_around_its_proxy)
{
	int mirror = server_at(ALLOWED, 443);

	use_proxy(&world.ceiling,
		  (struct policy_proxy){ .kind = POLICY_PROXY_HTTP, .host = "127.0.1.3" });
	allow((struct policy_rule){ NAMED("allowed.test") });
	guest_dial_tls("allowed.test");
	server_accept(mirror);
	assert_never_dialled(listener);
}

TEST(a_proxy_is_given_no_name_that_means_itself)
{
	struct stream *guest;

	use_proxy(&world.ceiling,
		  (struct policy_proxy){ .kind = POLICY_PROXY_HTTP, .host = "127.0.1.3" });
	allow((struct policy_rule){ .name = "*" });
	guest = guest_dial(443);
	say(guest, "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n");
	expect_refusal(guest, "502", "no address for localhost");
	assert_never_dialled(listener);
}

TEST(socks_logs_in_under_tls_and_carries_tls)
{
	struct stream *guest, *proxy;

	use_proxy(&world.request, (struct policy_proxy){ .kind = POLICY_PROXY_SOCKS5,
							 .host = "127.0.1.3",
							 .user = "me",
							 .password = "pw",
							 .tls = true,
							 .tls_name = "socks.test",
							 .tls_ca = ca_certificate });
	allow((struct policy_rule){ AT(PROXY) });
	guest = guest_dial_tls("far.test");
	proxy = serve_tls(server_accept(listener), "socks.test");
	expect_bytes(proxy, BYTES("\5\2\0\2"));
	buf_add(&proxy->out, BYTES("\5\2"));
	expect_bytes(proxy, BYTES("\1\2me\2pw"));
	buf_add(&proxy->out, BYTES("\1\0"));
	expect_bytes(proxy, BYTES(SOCKS_REQUEST));
	buf_add(&proxy->out, BYTES(SOCKS_SUCCESS));
	UNTIL(!proxy->out.len);
	serve_tls(proxy, "far.test");
	say(guest, GET);
	expect(proxy, GET);
}

TEST(a_proxy_that_fails_verification_gets_no_password)
{
	struct stream *guest;

	use_proxy(&world.ceiling, (struct policy_proxy){ .kind = POLICY_PROXY_HTTP,
							 .host = "proxy.test",
							 .user = "me",
							 .password = "pw",
							 .tls = true });
	guest = guest_get();
	expect_end(serve_tls(server_accept(listener), "other.test"));
	expect_refusal(guest, "502", "hostname mismatch");
}

TEST(a_socks_refusal_is_named)
{
	struct stream *guest, *proxy;

	use_proxy(&world.ceiling,
		  (struct policy_proxy){ .kind = POLICY_PROXY_SOCKS5, .host = "127.0.1.3" });
	guest = guest_get();
	proxy = server_accept(listener);
	expect_bytes(proxy, BYTES("\5\1\0"));
	buf_add(&proxy->out, BYTES("\5\0"));
	expect_bytes(proxy, BYTES(SOCKS_REQUEST));
	buf_add(&proxy->out, BYTES("\5\2"));
	expect_refusal(guest, "502", "its rules forbid");
}

TEST(a_requests_proxy_must_lie_within_the_ceiling)
{
	use_proxy(&world.request,
		  (struct policy_proxy){ .kind = POLICY_PROXY_SOCKS5, .host = "proxy.test" });
	expect_refusal(guest_get(), "403", "the upstream proxy");
	allow((struct policy_rule){ NAMED("proxy.test"), .port_first = 1080, .port_last = 1080 });
	expect_refusal(guest_get(), "403", "the upstream proxy");
	assert_never_dialled(listener);
	world.ceiling.allow[1].opaque = true;
	apply();
	guest_get();
	server_accept(listener);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_A_WORLD(an_http_proxy_is_asked_by_name_and_tls_is_verified_through_it),
		IN_A_WORLD(a_proxys_refusal_is_named),
		IN_A_WORLD(the_sites_own_hosts_go_around_its_proxy),
		IN_A_WORLD(a_proxy_is_given_no_name_that_means_itself),
		IN_A_WORLD(socks_logs_in_under_tls_and_carries_tls),
		IN_A_WORLD(a_proxy_that_fails_verification_gets_no_password),
		IN_A_WORLD(a_socks_refusal_is_named),
		IN_A_WORLD(a_requests_proxy_must_lie_within_the_ceiling),
	};

	return cmocka_run_group_tests(tests, seal_off, NULL);
}
