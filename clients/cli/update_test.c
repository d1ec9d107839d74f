/*
 * update_test.c - what an administrator is told before an update.
 */
#include "lib/test.h"

#include <string.h>

#include "update.h"

static void expect_review(const char *json, const char *said, const char *unsaid)
{
	struct given none = { 0 };
	const struct arguments args = { .given = &none };
	AUTO_JSON json_t *staged = json_loads(json, 0, NULL);
	AUTO_FREE char *text = NULL;
	FILE *real = stderr;
	size_t len;
	int result;

	stderr = open_memstream(&text, &len);
	result = update_review(&args, staged, &err);
	fclose(stderr);
	stderr = real;
	assert_int_equal(result, 0);
	assert_non_null(strstr(text, said));
	assert_null(strstr(text, unsaid));
}

static void sandboxes_are_said_to_end_only_where_no_drain_comes_first(UNUSED void **state)
{
	expect_review("{\"sandboxesToEnd\": 3}", "3 will be ENDED", "moved");
	expect_review("{\"sandboxesToEnd\": 3, \"drainsFirst\": true}", "moved", "ENDED");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sandboxes_are_said_to_end_only_where_no_drain_comes_first),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
