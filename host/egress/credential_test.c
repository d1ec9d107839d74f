#include "credential.h"

#include "testing.h"

#define KEY "${e2b.secrets.key}"

static void grant(const char *header, const char *value)
{
	world.request.grants[0] = KEY;
	world.request.grant_count = 1;
	set_secret("key", header, value);
	apply();
}

/* With `expected` NULL, the header must be dropped. */
static int add(const char *host, const char *name, const char *value, const char *expected)
{
	struct pairs in = { 0 }, out = { 0 };
	struct credentials credentials = { 0 };
	int result;

	pairs_add(&in, name, value);
	result = credential_add(team_guest(PEER), host, &in, &out, &credentials, &err);
	if (result == 0) {
		assert_int_equal(out.count, expected != NULL);
		assert_string_equal(pairs_text(&out, name), expected ? expected : "");
	}
	pairs_free(&in);
	pairs_free(&out);
	credentials_free(&credentials);
	return result;
}

static void assert_becomes(const char *name, const char *value, const char *expected)
{
	assert_ok(add("allowed.test", name, value, expected));
}

TEST(a_placeholder_is_swapped_in_its_own_header_at_its_own_host)
{
	grant("Authorization", "v4lue");
	assert_becomes("authorization", "Bearer " KEY, "Bearer v4lue");
	assert_becomes("Authorization", KEY, "v4lue");
	assert_becomes("Authorization", "Token token=\"" KEY "\"", "Token token=\"v4lue\"");
	assert_becomes("User-Agent", KEY, KEY);
	assert_ok(add("other.test", "Authorization", KEY, KEY));
	assert_true(credential_applies(team_guest(PEER), "allowed.test"));
	assert_false(credential_applies(team_guest(PEER), "other.test"));
}

TEST(the_guests_own_credential_is_replaced)
{
	grant("Authorization", "v4lue");
	assert_becomes("Authorization", "Bearer theirs", "Bearer v4lue");
	assert_becomes("Authorization", "Bearer theirs " KEY, "Bearer v4lue");
	assert_becomes("Authorization", "theirs", "v4lue");
	grant("X-Api-Key", "v4lue");
	assert_becomes("X-Api-Key", "theirs too", "v4lue");
	assert_becomes("X-Api-Key", "theirs," KEY, "v4lue");
	grant("Authorization", "Bearer v4lue");
	assert_becomes("Authorization", "Bearer theirs", "Bearer v4lue");
}

TEST(basic_credentials_are_swapped_inside_their_encoding)
{
	grant("Authorization", "pw");
	/* me:${e2b.secrets.key} becomes me:pw, and a:b becomes x-access-token:pw. */
	assert_becomes("Authorization", "Basic bWU6JHtlMmIuc2VjcmV0cy5rZXl9", "Basic bWU6cHc=");
	assert_becomes("Authorization", "basic YTpi", "basic eC1hY2Nlc3MtdG9rZW46cHc=");
	/* A placeholder as the user keeps the password X, and loses a-token-of-their-own. */
	assert_becomes("Authorization", "Basic JHtlMmIuc2VjcmV0cy5rZXl9Olg=", "Basic cHc6WA==");
	assert_becomes("Authorization",
		       "Basic JHtlMmIuc2VjcmV0cy5rZXl9OmEtdG9rZW4tb2YtdGhlaXItb3du",
		       "Basic eC1hY2Nlc3MtdG9rZW46cHc=");
	grant("Authorization", "me:pw");
	assert_becomes("Authorization", "Basic !", "Basic bWU6cHc=");
}

TEST(a_token_cannot_ride_along_as_the_user)
{
	grant("Authorization", "pw");
	/* With the placeholder as the password: a-long-token-of-their-own, and an address. */
	assert_becomes("Authorization",
		       "Basic YS1sb25nLXRva2VuLW9mLXRoZWlyLW93bjoke2UyYi5zZWNyZXRzLmtleX0=",
		       "Basic eC1hY2Nlc3MtdG9rZW46cHc=");
	assert_becomes("Authorization",
		       "Basic c29tZWJvZHlAY29ycC5leGFtcGxlLnRlc3Q6JHtlMmIuc2VjcmV0cy5rZXl9",
		       "Basic c29tZWJvZHlAY29ycC5leGFtcGxlLnRlc3Q6cHc=");
}

TEST(only_cookies_that_hold_a_secret_are_kept)
{
	grant("Cookie", "v4lue");
	assert_becomes("Cookie", "sid=theirs; app.sid2=" KEY "; b=\"" KEY "\"",
		       "app.sid2=v4lue; b=\"v4lue\"");
	assert_becomes("Cookie", "sid=theirs," KEY, "v4lue");
	grant("Cookie", "sid=v4lue");
	assert_becomes("Cookie", "sid=theirs; " KEY, "sid=v4lue");
	assert_becomes("Cookie", "sid=theirs", "sid=v4lue");
}

TEST(a_header_that_mimics_a_bound_one_is_dropped)
{
	grant("X-Api-Key", "v4lue");
	assert_becomes("X_Api_Key", "theirs", NULL);
	assert_becomes("x.api-key", "theirs", NULL);
	assert_becomes("X_Other", "theirs", "theirs");
	grant("api_key", "v4lue");
	assert_becomes("api_key", "theirs", "v4lue");
}

TEST(a_secret_that_the_sandbox_was_not_given_stays_a_placeholder)
{
	set_secret("key", "Authorization", "v4lue");
	assert_becomes("Authorization", KEY, KEY);
	assert_false(credential_applies(team_guest(PEER), "allowed.test"));
}

TEST(a_rule_cannot_take_a_secret_where_it_is_not_bound)
{
	world.request.headers[world.request.header_count++] =
		(struct policy_header){ "*.test", "X-Key", KEY };
	set_secret("key", "X-Key", "v4lue");
	apply();
	assert_becomes("X-Key", "theirs", "v4lue");
	assert_fails(add("other.test", "X-Key", "", ""), ERR_FORBIDDEN, "not bound");
	world.ceiling.bindings[world.ceiling.binding_count++] =
		(struct policy_binding){ "*", "other.test", "X-Key" };
	apply();
	assert_ok(add("other.test", "X-Key", "", "v4lue"));
}

TEST(a_value_cannot_break_or_swell_the_head)
{
	AUTO_FREE char *large = xasprintf("%060000d", 0);

	grant("X-Key", "a\r\nHost: other.test");
	assert_fails(add("allowed.test", "X-Key", KEY, ""), ERR_INVALID, "line break");
	grant("X-Key", large);
	assert_fails(add("allowed.test", "X-Key", KEY KEY KEY KEY KEY KEY, ""), ERR_INVALID,
		     "KiB of secrets");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_A_WORLD(a_placeholder_is_swapped_in_its_own_header_at_its_own_host),
		IN_A_WORLD(the_guests_own_credential_is_replaced),
		IN_A_WORLD(basic_credentials_are_swapped_inside_their_encoding),
		IN_A_WORLD(a_token_cannot_ride_along_as_the_user),
		IN_A_WORLD(only_cookies_that_hold_a_secret_are_kept),
		IN_A_WORLD(a_header_that_mimics_a_bound_one_is_dropped),
		IN_A_WORLD(a_secret_that_the_sandbox_was_not_given_stays_a_placeholder),
		IN_A_WORLD(a_rule_cannot_take_a_secret_where_it_is_not_bound),
		IN_A_WORLD(a_value_cannot_break_or_swell_the_head),
	};

	return cmocka_run_group_tests(tests, seal_off, NULL);
}
