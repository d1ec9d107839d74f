#include "lib/test.h"

#include "range.h"

static void a_span_is_cut_to_the_file(UNUSED void **state)
{
	static const struct {
		const char *header;
		int64_t offset;
		uint64_t length;
	} cases[] = {
		{ "bytes=2-4", 2, 3 },
		{ "bytes=0-0", 0, 1 },
		{ "bytes=7-", 7, 3 },
		{ "bytes=-2", 8, 2 },
		{ "bytes=-99", 0, 10 },
		{ "BYTES=5-99", 5, 5 },
		{ "bytes=10-", 10, 0 },
		{ "bytes=-0", 0, 0 },
		{ "bytes=0-9223372036854775807", 0, 10 },
		{ "bytes=-9223372036854775807", 0, 10 },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct range range;

		assert_true(range_parse(cases[i].header, &range));
		range = range_within(range, 10);
		assert_int_equal(range.offset, cases[i].offset);
		assert_int_equal(range.length, cases[i].length);
	}
}

static void anything_but_one_span_is_not_a_range(UNUSED void **state)
{
	static const char *const bad[] = {
		"",	     "bytes=",	  "bytes=-",
		"bytes=4-2", "bytes=1",	  "bytes=0-1,3-4",
		"bytes=--1", "lines=1-2", "bytes=9223372036854775808-",
	};
	struct range range;

	for (size_t i = 0; i < ARRAY_LEN(bad); i++)
		assert_false(range_parse(bad[i], &range));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_span_is_cut_to_the_file),
		cmocka_unit_test(anything_but_one_span_is_not_a_range),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
