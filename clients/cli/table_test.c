/*
 * table_test.c - alignment, whatever the cells hold.
 */
#include "lib/test.h"

#include "table.h"

#include "client.h"

static void expect_table(const char *json, const char *expected)
{
	static const struct column columns[] = {
		{ "NAME", "name", NULL },
		{ "AT", "at", table_time },
		{ "MORE", "more", NULL },
		{ NULL },
	};
	AUTO_JSON json_t *rows = json_loads(json, 0, NULL);
	AUTO_FREE char *text = NULL;
	size_t len;
	FILE *out = open_memstream(&text, &len);

	table_print(out, columns, rows);
	fclose(out);
	assert_string_equal(text, expected);
}

static void columns_line_up_around_wide_and_escaped_characters(UNUSED void **state)
{
	expect_table(
		"[{\"name\": \"日本\", \"more\": 7}, {\"name\": \"a\\nb\\u001b\", \"more\": true}]",
		"NAME      AT  MORE\n"
		"日本      -   7\n"
		"a\\nb\\x1b  -   yes\n");
}

static void times_lose_their_fraction_and_objects_become_pairs(UNUSED void **state)
{
	expect_table(
		"[{\"at\": \"2030-01-02T03:04:05.678Z\", \"more\": {\"a\": \"1\", \"b\": \"\"}}, 5]",
		"NAME  AT                    MORE\n"
		"-     2030-01-02T03:04:05Z  a=1 b=\n"
		"-     -                     -\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(columns_line_up_around_wide_and_escaped_characters),
		cmocka_unit_test(times_lose_their_fraction_and_objects_become_pairs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
