/*
 * challenge_test.c - challenges as registries write them.
 */
#include "challenge.h"

#include "lib/test.h"

static void assert_bearer(const char *list, const char *realm, const char *service)
{
	const struct challenge challenge = challenge_choose(list);

	assert_int_equal(challenge.scheme, CHALLENGE_BEARER);
	assert_string_equal(challenge.realm, realm);
	assert_string_equal(challenge.service, service);
}

static void parameters_come_in_any_spelling(UNUSED void **state)
{
	assert_bearer("Bearer realm=\"https://a/t\",service=\"s\",scope=\"r:a:pull,push\"",
		      "https://a/t", "s");
	assert_bearer("bearer Service = s , REALM=https://a/t?x=1", "https://a/t?x=1", "s");
	assert_bearer("Bearer error=\"a, realm=b\", realm=\"c\\\"d\"", "c\"d", "");
}

static void a_bearer_wins_and_keeps_its_own_realm(UNUSED void **state)
{
	assert_bearer("Basic realm=\"b\", Bearer realm=\"t\", Negotiate abc==, Basic realm=c", "t",
		      "");
	assert_int_equal(challenge_choose("Negotiate, Basic realm=\"Bearer x\"").scheme,
			 CHALLENGE_BASIC);
	assert_int_equal(challenge_choose("Digest realm=\"a\"").scheme, CHALLENGE_NONE);
	assert_int_equal(challenge_choose("").scheme, CHALLENGE_NONE);
}

static void a_damaged_one_is_read_within_its_bounds(UNUSED void **state)
{
	AUTO_FREE char *huge = xasprintf("Bearer realm=\"%05000d\",service=s", 0);

	assert_bearer(huge, "", "s");
	assert_bearer("Bearer realm=\"a\\", "a\\", "");
	assert_bearer("=,=,Bearer,=,,\"", "", "");
	assert_bearer("Bearer realm=", "", "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(parameters_come_in_any_spelling),
		cmocka_unit_test(a_bearer_wins_and_keeps_its_own_realm),
		cmocka_unit_test(a_damaged_one_is_read_within_its_bounds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
