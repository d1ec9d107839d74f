#include "lib/test.h"

#include "url.h"

static void parameters_are_found_before_they_are_decoded(UNUSED void **state)
{
	struct url_params params;

	assert_true(url_match("/a/:x/b/:y", "/a/1%2F2/b/34?z=/5", &params));
	assert_int_equal(params.part[0].len, 5);
	assert_memory_equal(params.part[0].at, "1%2F2", 5);
	assert_int_equal(params.part[1].len, 2);
	assert_false(url_match("/a/:x", "/a/", &params));
	assert_false(url_match("/a/:x", "/a/1/2", &params));
	assert_false(url_match("/a/b", "/a", &params));
}

static void a_star_takes_only_whole_segments(UNUSED void **state)
{
	struct url_params params;

	assert_true(url_match("/a*", "/a", &params));
	assert_true(url_match("/a*", "/a/b/c", &params));
	assert_true(url_match("/a*", "/a?b", &params));
	assert_false(url_match("/a*", "/ab", &params));
}

static void plus_is_a_space_only_in_a_query(UNUSED void **state)
{
	AUTO_FREE char *path = url_decode("a+b%2B%c3%A9", 12, false, &err);
	AUTO_FREE char *query = url_decode("a+b%2B%c3%A9", 12, true, &err);

	assert_string_equal(path, "a+b+\xc3\xa9");
	assert_string_equal(query, "a b+\xc3\xa9");
}

static void a_bad_escape_or_a_nul_is_refused(UNUSED void **state)
{
	static const char *const bad[] = { "%", "a%4", "%4g", "%-1", "%00" };

	for (size_t i = 0; i < ARRAY_LEN(bad); i++)
		assert_null(url_decode(bad[i], strlen(bad[i]), true, &err));
	assert_null(url_decode("%41", 2, true, &err));
}

static void a_query_is_split_before_it_is_decoded(UNUSED void **state)
{
	struct pairs query = { 0 };

	assert_ok(url_parse_query("&a=1%262%3D&&flag&b==c&a=later", &query, &err));
	assert_int_equal(query.count, 4);
	assert_string_equal(pairs_get(&query, "a"), "1&2=");
	assert_string_equal(pairs_get(&query, "flag"), "");
	assert_string_equal(pairs_get(&query, "b"), "=c");
	assert_null(pairs_get(&query, "c"));
	assert_fails(url_parse_query("a=%zz", &query, &err), ERR_INVALID, "percent escape");
	pairs_free(&query);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(parameters_are_found_before_they_are_decoded),
		cmocka_unit_test(a_star_takes_only_whole_segments),
		cmocka_unit_test(plus_is_a_space_only_in_a_query),
		cmocka_unit_test(a_bad_escape_or_a_nul_is_refused),
		cmocka_unit_test(a_query_is_split_before_it_is_decoded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
