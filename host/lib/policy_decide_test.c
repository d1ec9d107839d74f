#include "lib/policy_ranges.h"
#include "lib/test.h"

#define TEST(name) static void name(UNUSED void **state)
#define NET(a, b, c, d, len) .has_network = true, .network = DOTTED(a, b, c, d), .prefix_len = (len)
#define ALL NET(0, 0, 0, 0, 0)
#define ADD(policy, list, ...) \
	((policy).list[(policy).list##_count++] = (struct policy_rule){ __VA_ARGS__ })
#define PUBLIC DOTTED(203, 0, 113, 1)
#define PRIVATE DOTTED(10, 1, 2, 3)

static struct policy ceiling, request;

static int forget(UNUSED void **state)
{
	ceiling = request = (struct policy){ 0 };
	return 0;
}

static struct policy_answer ask(const char *name, uint32_t address, uint8_t protocol, uint16_t port)
{
	return policy_decide(
		&ceiling, &request,
		&(struct policy_question){
			.name = name, .address = address, .protocol = protocol, .port = port });
}

static struct policy_answer https(const char *name, uint32_t address)
{
	return ask(name, address, POLICY_TCP, 443);
}

static bool may_look_up(const char *name)
{
	return ask(name, 0, 0, 0).allowed;
}

static bool may_request(const char *method, const char *path)
{
	const struct policy_question question = { "a.test", PUBLIC, POLICY_TCP, 443, method, path };

	return policy_decide(&ceiling, &request, &question).allowed;
}

static void assert_denied(struct policy_answer answer, const char *words)
{
	assert_false(answer.allowed);
	if (!strstr(answer.rule, words))
		fail_with_error(words, answer.rule);
}

TEST(a_request_can_only_narrow)
{
	ADD(request, allow, ALL);
	ADD(request, allow, .name = "*");
	assert_denied(https(NULL, PUBLIC), "team default");
	assert_false(may_look_up("a.test"));
	ADD(ceiling, allow, ALL);
	request = (struct policy){ .offline = true };
	assert_denied(https("a.test", PUBLIC), "internet access is off");
	assert_false(may_look_up("a.test"));
}

TEST(deny_wins_in_a_ceiling_and_allow_in_a_request)
{
	ADD(ceiling, allow, ALL);
	ADD(request, deny, ALL);
	ADD(request, allow, NET(203, 0, 113, 0, 24));
	assert_string_equal(https(NULL, PUBLIC).rule,
			    "team allow 1: 0.0.0.0/0; sandbox allow 1: 203.0.113.0/24");
	assert_denied(https(NULL, PUBLIC + 256), "sandbox deny 1");
	ADD(ceiling, deny, NET(203, 0, 113, 1, 32), .protocols = POLICY_TCP);
	assert_denied(https("a.test", PUBLIC), "team deny 1");
	assert_true(ask(NULL, PUBLIC, POLICY_UDP, 443).allowed);
}

TEST(a_special_range_opens_only_to_a_rule_inside_it)
{
	ADD(ceiling, allow, ALL);
	ADD(ceiling, allow, .name = "*");
	ADD(ceiling, allow, NET(10, 0, 0, 0, 7));
	for (size_t i = 0; i < ARRAY_LEN(policy_special_ranges); i++) {
		const struct policy_range *range = &policy_special_ranges[i];
		const uint32_t last = range->network | ~policy_mask(range->prefix_len);

		assert_denied(https(NULL, last), "special range");
		assert_denied(https("a.test", last), "special range");
	}
	ADD(ceiling, allow, "mirror.test", NET(10, 1, 0, 0, 16));
	assert_true(https("mirror.test", PRIVATE).allowed);
	assert_false(https("a.test", PRIVATE).allowed);
	assert_false(https(NULL, PRIVATE).allowed);
	ADD(ceiling, allow, NET(169, 254, 0, 0, 16));
	assert_denied(https(NULL, DOTTED(169, 254, 0, 22)), "never open");
}

TEST(a_name_matches_whole_labels_on_the_webs_ports_and_opens_no_address)
{
	ADD(ceiling, allow, .name = "a.test");
	ADD(ceiling, allow, .name = "*.b.test");
	assert_true(may_look_up("A.Test") && may_look_up("x.y.b.test"));
	assert_false(may_look_up("xa.test") || may_look_up("a.test.x") || may_look_up("x.a.test"));
	assert_false(may_look_up("b.test") || may_look_up("xb.test") || may_look_up("a/.b.test"));
	assert_true(ask("a.test", PUBLIC, POLICY_TCP, 80).allowed);
	assert_false(ask("a.test", PUBLIC, POLICY_TCP, 22).allowed);
	assert_false(ask("a.test", PUBLIC, POLICY_UDP, 443).allowed);
	assert_false(https(NULL, PUBLIC).allowed);
}

TEST(a_requests_name_holds_only_on_ports_that_carry_names)
{
	ADD(ceiling, allow, ALL);
	ADD(request, deny, ALL);
	ADD(request, allow, .name = "a.test");
	assert_true(may_look_up("a.test") && https("a.test", PUBLIC).allowed);
	assert_denied(ask("a.test", PUBLIC, POLICY_TCP, 8443), "sandbox deny 1");
	ADD(ceiling, allow, "a.test", .port_first = 8443, .port_last = 8443);
	assert_true(ask("a.test", PUBLIC, POLICY_TCP, 8443).allowed);
}

TEST(what_only_a_name_allows_is_inspected_unless_it_is_opaque)
{
	ADD(ceiling, allow, .name = "*.test");
	ADD(ceiling, allow, "b.test", .opaque = true);
	assert_true(https("a.test", PUBLIC).inspect);
	assert_false(https("b.test", PUBLIC).inspect);
	ADD(ceiling, allow, ALL);
	assert_false(https("a.test", PUBLIC).inspect);
	request.offline = true;
	ADD(request, allow, .name = "*.test");
	assert_true(https("a.test", PUBLIC).inspect);
	assert_false(https("b.test", PUBLIC).inspect);
}

TEST(no_path_climbs_out_of_its_prefix)
{
	static const char *const inside[] = { "/p", "/p/", "/p?../", "/p/a..b", "/p/@a%2fb" };
	static const char *const outside[] = {
		"/",	    "/pq",	   "/P",	 "//p",		  "/p/..",
		"/p/..;/q", "/p/%2e%2E/q", "/p/%2f../q", "/p/%252e%252e", "/p/a\\..\\..",
		"/p/%00",   "/p/%2"
	};

	ADD(ceiling, allow, "a.test", .methods = "GET,HEAD", .path = "/p");
	for (size_t i = 0; i < ARRAY_LEN(inside); i++)
		assert_true(may_request("HEAD", inside[i]));
	for (size_t i = 0; i < ARRAY_LEN(outside); i++)
		assert_false(may_request("GET", outside[i]));
	assert_false(may_request("POST", "/p") || may_request("GE", "/p") || may_request("", "/p"));
}

TEST(a_secret_is_bound_by_itself_or_by_the_ceiling)
{
	struct policy_secret secret = { .name = "key", .header = "X-Key" };
	AUTO_BUF struct buf hosts = { 0 };

	buf_text(&hosts, "*.a.test");
	secret.hosts = (struct text_list){ 1, buf_reader(&hosts) };
	assert_true(policy_binds(&ceiling, &secret, "x.a.test", "x-key"));
	assert_true(policy_binds(&ceiling, &secret, "*.x.a.test", NULL));
	assert_false(policy_binds(&ceiling, &secret, "x.a.test", "User-Agent"));
	assert_false(policy_binds(&ceiling, &secret, "*.test", "X-Key"));
	ceiling.bindings[ceiling.binding_count++] =
		(struct policy_binding){ "other", "b.test", "B" };
	assert_false(policy_binds(&ceiling, &secret, "b.test", "B"));
	ceiling.bindings[0].secret = "*";
	assert_true(policy_binds(&ceiling, &secret, "b.test", "B"));
	assert_false(policy_binds(&ceiling, &secret, "b.test", "X-Key"));
}

TEST(header_rules_go_by_the_exact_host_then_the_longest_wildcard)
{
	static const char *const hosts[] = { "*.test", "*.a.test", "b.a.test" };

	for (size_t i = 0; i < ARRAY_LEN(hosts); i++)
		request.headers[request.header_count++].host = hosts[i];
	assert_string_equal(policy_header_host(&request, "b.a.test"), "b.a.test");
	assert_string_equal(policy_header_host(&request, "c.a.test"), "*.a.test");
	assert_string_equal(policy_header_host(&request, "a.test"), "*.test");
	assert_null(policy_header_host(&request, "test"));
}

TEST(a_requests_resolver_proxy_and_ports_must_lie_within_the_ceiling)
{
	request.resolvers[request.resolver_count++] = PRIVATE;
	assert_fails(policy_check_request(&ceiling, &request, &err), ERR_FORBIDDEN, "10.1.2.3");
	ceiling.resolvers[ceiling.resolver_count++] = PRIVATE;
	assert_false(policy_may_map(&ceiling, 2000));
	ceiling.mappable_first = ceiling.mappable_last = 2000;
	assert_true(policy_may_map(&ceiling, 2000));
	assert_false(policy_may_map(&ceiling, 2001));
	request.proxy = (struct policy_proxy){ POLICY_PROXY_SOCKS5, "p.test", .port = 443 };
	ADD(ceiling, allow, .name = "p.test");
	assert_fails(policy_check_request(&ceiling, &request, &err), ERR_FORBIDDEN, "only HTTP");
	ceiling.allow[0].opaque = true;
	assert_ok(policy_check_request(&ceiling, &request, &err));
	ceiling.proxy = request.proxy;
	assert_fails(policy_check_request(&ceiling, &request, &err), ERR_FORBIDDEN, "its own");
}

TEST(the_lower_limit_holds)
{
	request.flows = POLICY_FLOWS_MAX;
	request.bytes_per_s = 5000;
	assert_int_equal(policy_flows(&ceiling, &request), POLICY_FLOWS_DEFAULT);
	assert_int_equal(policy_bytes_per_s(&ceiling, &request), 5000);
	request.flows = 3;
	ceiling.bytes_per_s = 2000;
	assert_int_equal(policy_flows(&ceiling, &request), 3);
	assert_int_equal(policy_bytes_per_s(&ceiling, &request), 2000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(a_request_can_only_narrow, forget),
		cmocka_unit_test_setup(deny_wins_in_a_ceiling_and_allow_in_a_request, forget),
		cmocka_unit_test_setup(a_special_range_opens_only_to_a_rule_inside_it, forget),
		cmocka_unit_test_setup(
			a_name_matches_whole_labels_on_the_webs_ports_and_opens_no_address, forget),
		cmocka_unit_test_setup(a_requests_name_holds_only_on_ports_that_carry_names,
				       forget),
		cmocka_unit_test_setup(what_only_a_name_allows_is_inspected_unless_it_is_opaque,
				       forget),
		cmocka_unit_test_setup(no_path_climbs_out_of_its_prefix, forget),
		cmocka_unit_test_setup(a_secret_is_bound_by_itself_or_by_the_ceiling, forget),
		cmocka_unit_test_setup(header_rules_go_by_the_exact_host_then_the_longest_wildcard,
				       forget),
		cmocka_unit_test_setup(
			a_requests_resolver_proxy_and_ports_must_lie_within_the_ceiling, forget),
		cmocka_unit_test_setup(the_lower_limit_holds, forget),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
