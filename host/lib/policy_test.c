#include "lib/policy.h"

#include "lib/policy_ranges.h"
#include "lib/test.h"

#define TEST(name) static void name(UNUSED void **state)
#define NET(a, b, c, d, len) .has_network = true, .network = DOTTED(a, b, c, d), .prefix_len = (len)
#define PORTS(first, last) .port_first = (first), .port_last = (last)
#define ALLOW(...) .allow_count = 1, .allow = { { __VA_ARGS__ } }
#define DENY(...) .deny_count = 1, .deny = { { __VA_ARGS__ } }
#define PROXY(...) .proxy = { .kind = POLICY_PROXY_SOCKS5, __VA_ARGS__ }

static int check(const struct policy *policy, enum policy_layer layer)
{
	AUTO_BUF struct buf bytes = { 0 };
	AUTO_POLICY struct policy *decoded = NULL;

	policy_encode(policy, &bytes);
	decoded = policy_decode(buf_reader(&bytes), layer, &err);
	return decoded ? 0 : -1;
}

/* One policy for them all, since each is large. */
static struct policy draft;

#define assert_refused(layer, words, ...)                                \
	do {                                                             \
		static const struct policy faulty = { __VA_ARGS__ };     \
		assert_fails(check(&faulty, layer), ERR_INVALID, words); \
	} while (0)

static const struct policy full_ceiling = {
	ALLOW(.name = "*.a.test", NET(10, 1, 0, 0, 16), .protocols = POLICY_TCP, PORTS(1, 2),
	      .methods = "GET,HEAD", .path = "/p"),
	DENY(NET(1, 2, 3, 4, 32)),
	PROXY(.host = "p.test", .port = 3, .user = "me", .password = "hunter2", .tls = true,
	      .tls_name = "n.test", .tls_ca = "proxy's"),
	.resolver_count = 1,
	.resolvers = { DOTTED(1, 1, 1, 1) },
	.bytes_per_s = 1UL << 40,
	.flows = 5,
	.binding_count = 1,
	.bindings = { { "key", "b.test", "X-Key" } },
	.site_ca = "site's",
	.mappable_first = 2000,
	.mappable_last = 2001,
};

static const struct policy full_request = {
	.offline = true,
	.header_count = 1,
	.headers = { { "a.test", "X-Key", "hunter3" } },
	.mapping_count = 1,
	.mappings = { { POLICY_UDP, 2000, 53 } },
	.grant_count = 1,
	.grants = { "${e2b.secrets.key}" },
};

static void assert_round_trip(const struct policy *policy, enum policy_layer layer)
{
	AUTO_BUF struct buf bytes = { 0 }, again = { 0 };
	AUTO_POLICY struct policy *decoded = NULL;

	policy_encode(policy, &bytes);
	decoded = policy_decode(buf_reader(&bytes), layer, &err);
	assert_non_null(decoded);
	policy_encode(decoded, &again);
	assert_int_equal(again.len, bytes.len);
	assert_memory_equal(again.data, bytes.data, bytes.len);
	for (size_t len = 1; len < bytes.len; len++)
		assert_null(policy_decode(reader_of(bytes.data, len), layer, &err));
	buf_u8(&bytes, 0);
	assert_null(policy_decode(buf_reader(&bytes), layer, &err));
	again.data[0]++;
	assert_null(policy_decode(buf_reader(&again), layer, &err));
	assert_non_null(strstr(err.text, "later version"));
}

TEST(only_a_whole_encoding_of_this_version_is_read)
{
	AUTO_POLICY struct policy *empty = policy_decode(reader_of(NULL, 0), POLICY_CEILING, &err);

	assert_round_trip(&full_ceiling, POLICY_CEILING);
	assert_round_trip(&full_request, POLICY_REQUEST);
	assert_int_equal(empty->allow_count, 0);
	assert_string_equal(empty->site_ca, "");
}

TEST(a_count_or_a_length_over_its_limit_is_refused)
{
	AUTO_FREE char *large = xasprintf("%0*d", (int)POLICY_REQUEST_LEN_MAX, 0);
	AUTO_BUF struct buf bytes = { 0 };

	policy_encode(&full_request, &bytes);
	bytes.data[1] = POLICY_RULES_MAX + 1;
	assert_null(policy_decode(buf_reader(&bytes), POLICY_REQUEST, &err));
	draft = full_request;
	draft.headers[0].value = large;
	assert_fails(check(&draft, POLICY_REQUEST), ERR_INVALID, "limit of 32 KiB");
	draft = full_ceiling;
	draft.site_ca = large;
	assert_fails(check(&draft, POLICY_CEILING), ERR_INVALID, "the site's CA is over");
	draft = full_ceiling;
	draft.proxy.user = large;
	assert_fails(check(&draft, POLICY_CEILING), ERR_INVALID, "over 255 bytes");
}

TEST(the_public_encoding_has_no_password_or_header_value)
{
	AUTO_BUF struct buf bytes = { 0 };

	policy_encode_public(&full_ceiling, &bytes);
	policy_encode_public(&full_request, &bytes);
	assert_null(memmem(bytes.data, bytes.len, "hunter", 6));
	assert_non_null(memmem(bytes.data, bytes.len, "p.test", 6));
}

TEST(a_rule_that_could_not_be_enforced_is_refused)
{
	static const struct {
		const char *words;
		struct policy_rule rule;
	} cases[] = {
		{ "neither", { .protocols = POLICY_TCP } },
		{ "malformed", { NET(1, 2, 3, 4, 24) } },
		{ "malformed", { NET(0, 0, 0, 0, 33) } },
		{ "no rule can open", { NET(224, 0, 0, 1, 32) } },
		{ "no rule can open", { NET(169, 254, 0, 22, 32) } },
		{ "protocol is unknown", { NET(1, 0, 0, 0, 8), .protocols = 8 } },
		{ "not a range", { NET(1, 0, 0, 0, 8), PORTS(2, 1) } },
		{ "not a range", { NET(1, 0, 0, 0, 8), PORTS(0, 1) } },
		{ "no ports", { NET(1, 0, 0, 0, 8), .protocols = POLICY_ICMP, PORTS(1, 1) } },
		{ "need a host name", { NET(1, 0, 0, 0, 8), .methods = "GET" } },
		{ "need a host name", { NET(1, 0, 0, 0, 8), .opaque = true } },
		{ "TCP only", { "a.test", .protocols = POLICY_UDP } },
		{ "opaque", { "a.test", .path = "/", .opaque = true } },
		{ "capitals", { "a.test", .methods = "get" } },
		{ "capitals", { "a.test", .methods = "GET," } },
		{ "its path", { "a.test", .path = "p" } },
		{ "its path", { "a.test", .path = "/p/*" } },
		{ "its path", { "a.test", .path = "/p/../q" } },
		{ "not a host name", { .name = "a.*.test" } },
		{ "not a host name", { .name = "*a.test" } },
		{ "not a host name", { .name = "1.2.3.4" } },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		draft = (struct policy){ .allow_count = 1, .allow = { cases[i].rule } };
		assert_fails(check(&draft, POLICY_CEILING), ERR_INVALID, cases[i].words);
	}
	assert_refused(POLICY_CEILING, "deny rule 1: only addresses", DENY(.name = "a.test"));
	assert_refused(POLICY_REQUEST, "only a name or", ALLOW("a.test", .opaque = true));
	assert_refused(POLICY_REQUEST, "only a name or", ALLOW("a.test", NET(10, 0, 0, 0, 8)));
}

TEST(a_setting_that_could_not_be_enforced_is_refused)
{
	assert_fails(check(&full_ceiling, POLICY_REQUEST), ERR_INVALID, "sandbox's");
	assert_fails(check(&full_request, POLICY_CEILING), ERR_INVALID, "only a sandbox's");
	assert_refused(POLICY_REQUEST, "only a team's", .site_ca = "x");
	assert_refused(POLICY_CEILING, "resolver 1", .resolver_count = 1);
	assert_refused(POLICY_CEILING, "flows", .flows = POLICY_FLOWS_MAX + 1);
	assert_refused(POLICY_CEILING, "bandwidth", .bytes_per_s = 1);
	assert_refused(POLICY_CEILING, "mappable", .mappable_first = 443, .mappable_last = 2000);
	assert_refused(POLICY_CEILING, "unknown kind", .proxy.kind = 9);
	assert_refused(POLICY_CEILING, "and a port", PROXY(.host = "p.test"));
	assert_refused(POLICY_CEILING, "no user", PROXY("p.test", 1, .password = "x"));
	assert_refused(POLICY_CEILING, "TLS is off", PROXY("p.test", 1, .tls_name = "x"));
	assert_refused(POLICY_CEILING, "names no secret", .binding_count = 1);
	assert_refused(POLICY_CEILING, "cannot be set", .binding_count = 1,
		       .bindings = { { "key", "a.test", "Host" } });
	assert_refused(POLICY_REQUEST, "name of a header", .header_count = 1,
		       .headers = { { "a.test", "A: b", "c" } });
	assert_refused(POLICY_REQUEST, "control character", .header_count = 1,
		       .headers = { { "a.test", "A", "b\r\nC: d" } });
	assert_refused(POLICY_REQUEST, "TCP or UDP", .mapping_count = 1,
		       .mappings = { { POLICY_ICMP, 1, 1 } });
	assert_refused(POLICY_REQUEST, "repeats", .mapping_count = 2,
		       .mappings = { { POLICY_TCP, 1, 1 }, { POLICY_TCP, 1, 2 } });
}

TEST(networks_names_and_placeholders_are_read_strictly)
{
	static const char *const bad_networks[] = { "",		  "1.2.3",	"1.2.3.4/",
						    "1.2.3.4/33", "1.2.3.4/8x", "::/0" };
	static const char *const bad_names[] = {
		"", ".", "a..b", "a.", "a b", "*.a", "1.2.3.4", "9"
	};
	char text[POLICY_RULE_TEXT_SIZE];
	struct policy_rule rule = { 0 };
	size_t len;

	for (size_t i = 0; i < ARRAY_LEN(bad_networks); i++)
		assert_false(policy_parse_network(bad_networks[i], &rule));
	for (size_t i = 0; i < ARRAY_LEN(bad_names); i++)
		assert_false(policy_is_name(bad_names[i]));
	assert_true(policy_parse_network("1.2.3.4/16", &rule));
	policy_format_rule(&rule, text);
	assert_string_equal(text, "1.2.0.0/16");
	policy_format_rule(full_ceiling.allow, text);
	assert_string_equal(text, "*.a.test at 10.1.0.0/16 tcp port 1-2 GET,HEAD /p");

	assert_string_equal(policy_find_placeholder("${e2b.secrets.} ${e2b.secrets.a}!", &len),
			    "${e2b.secrets.a}!");
	assert_int_equal(len, strlen("${e2b.secrets.a}"));
	assert_null(policy_find_placeholder("${e2b.secrets.a", &len));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_a_whole_encoding_of_this_version_is_read),
		cmocka_unit_test(a_count_or_a_length_over_its_limit_is_refused),
		cmocka_unit_test(the_public_encoding_has_no_password_or_header_value),
		cmocka_unit_test(a_rule_that_could_not_be_enforced_is_refused),
		cmocka_unit_test(a_setting_that_could_not_be_enforced_is_refused),
		cmocka_unit_test(networks_names_and_placeholders_are_read_strictly),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
