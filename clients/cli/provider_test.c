/*
 * provider_test.c - how a provider is named, and what a team needs in order to use it.
 */
#include "lib/test.h"

#include "client.h"
#include "lib/policy_ranges.h"
#include "provider.h"

static struct provider parsed(const char *text)
{
	struct provider provider;

	assert_int_equal(provider_parse(text, &provider, &err), 0);
	return provider;
}

static bool is_bound(struct provider *provider, const char *secret_text, const char *policy_text)
{
	AUTO_JSON json_t *secret = json_loads(secret_text, 0, NULL);
	AUTO_JSON json_t *policy = json_loads(policy_text, 0, NULL);

	assert_true(secret && policy);
	return provider_is_bound(provider, secret, policy);
}

static bool is_allowed(const char *rule, const char *host)
{
	AUTO_JSON json_t *policy = json_pack("{s[o]}", "allow", json_loads(rule, 0, NULL));

	assert_non_null(policy);
	return provider_host_is_allowed(policy, host, HTTPS_PORT, "POST");
}

static void known_provider_is_found_in_any_case(UNUSED void **state)
{
	struct provider provider = parsed("Anthropic");

	assert_string_equal(provider.secret, "anthropic");
	assert_string_equal(provider.url.host, "api.anthropic.com");
	assert_string_equal(provider.header, "x-api-key");
	provider = parsed("openai");
	assert_string_equal(provider.url.host, "api.openai.com");
	assert_string_equal(provider.header, "Authorization");
	assert_false(provider_is_site(&provider));
}

static void site_is_a_host_or_a_url(UNUSED void **state)
{
	struct provider provider = parsed("LLM.corp.test");

	assert_true(provider_is_site(&provider));
	assert_string_equal(provider.secret, "llm_corp_test");
	assert_string_equal(provider.url.prefix, "/v1");
	provider = parsed("https://llm.corp.test:8443/api/v2/");
	assert_string_equal(provider.secret, "llm_corp_test");
	assert_int_equal(provider.url.port, 8443);
	assert_string_equal(provider.url.prefix, "/api/v2");
}

static void provider_that_cannot_get_a_key_is_refused(UNUSED void **state)
{
	static const char *const bad[] = { "",	       "antropic", "site",     "http://llm.test",
					   "*.a.test", "a b.test", "a.test;id" };
	struct provider provider;

	for (size_t i = 0; i < ARRAY_LEN(bad); i++)
		assert_int_equal(provider_parse(bad[i], &provider, &err), -1);
}

static void key_is_bound_by_itself_or_by_the_policy(UNUSED void **state)
{
	struct provider provider = parsed("anthropic");

	assert_true(is_bound(&provider,
			     "{\"hosts\":[\"*.anthropic.com\"],\"header\":\"X-Api-Key\"}", "{}"));
	assert_true(is_bound(&provider, "{}",
			     "{\"bindings\":[{\"secret\":\"*\",\"host\":\"api.anthropic.com\","
			     "\"header\":\"x-api-key\"}]}"));
	assert_false(
		is_bound(&provider, "{\"hosts\":[\"a.test\"],\"header\":\"x-api-key\"}", "{}"));
	assert_false(is_bound(&provider,
			      "{\"hosts\":[\"api.anthropic.com\"],\"header\":\"authorization\"}",
			      "{}"));
}

static void header_says_how_a_site_speaks(UNUSED void **state)
{
	struct provider provider = parsed("a.test");

	assert_true(
		is_bound(&provider, "{\"hosts\":[\"a.test\"],\"header\":\"authorization\"}", "{}"));
	assert_false(provider_speaks_anthropic(&provider));
	assert_true(is_bound(&provider, "{\"hosts\":[\"a.test\"],\"header\":\"x-api-key\"}", "{}"));
	assert_true(provider_speaks_anthropic(&provider));
}

static void host_is_allowed_by_name_or_by_all(UNUSED void **state)
{
	assert_true(
		is_allowed("{\"host\":\"*.corp.test\",\"network\":\"10.0.0.1\"}", "a.corp.test"));
	assert_true(is_allowed("{\"network\":\"0.0.0.0/0\"}", "a.test"));
	assert_false(is_allowed("{\"host\":\"*.corp.test\"}", "corp.test"));
	assert_false(is_allowed("{\"network\":\"10.0.0.0/8\"}", "a.test"));
}

static void a_rule_must_have_the_port_and_the_method(UNUSED void **state)
{
	AUTO_JSON json_t *plain = json_pack("{s[{ss}]}", "allow", "host", "a.test");

	assert_false(provider_host_is_allowed(plain, "a.test", 8443, NULL));
	assert_true(is_allowed("{\"host\":\"a.test\",\"ports\":\"400-500\"}", "a.test"));
	assert_false(is_allowed("{\"host\":\"a.test\",\"ports\":\"80\"}", "a.test"));
	assert_true(is_allowed("{\"host\":\"a.test\",\"methods\":[\"POST\"]}", "a.test"));
	assert_false(is_allowed("{\"host\":\"a.test\",\"methods\":[\"GET\"]}", "a.test"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(known_provider_is_found_in_any_case),
		cmocka_unit_test(site_is_a_host_or_a_url),
		cmocka_unit_test(provider_that_cannot_get_a_key_is_refused),
		cmocka_unit_test(key_is_bound_by_itself_or_by_the_policy),
		cmocka_unit_test(header_says_how_a_site_speaks),
		cmocka_unit_test(host_is_allowed_by_name_or_by_all),
		cmocka_unit_test(a_rule_must_have_the_port_and_the_method),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
