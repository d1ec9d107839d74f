#include "lib/test.h"

#include "bytes.h"
#include "text.h"

static void a_number_is_digits_within_its_limit(UNUSED void **state)
{
	static const char *const bad[] = { "", "-1", "+1", " 1", "1x", "18446744073709551616" };
	uint64_t number;

	for (size_t i = 0; i < ARRAY_LEN(bad); i++)
		assert_false(text_to_number(bad[i], strlen(bad[i]), UINT64_MAX, &number));
	assert_false(text_to_number("101", 3, 100, &number));
	assert_true(text_to_number("18446744073709551615", 20, UINT64_MAX, &number));
	assert_int_equal(number, UINT64_MAX);
}

static void times_are_read_with_their_offset(UNUSED void **state)
{
	static const char *const bad[] = { "2001-09-09", "2001-09-09T01:46:40",
					   "2001-02-30T00:00:00Z", "2001-09-09T01:46:40+2",
					   "2001-09-09T01:46:40.Z" };
	uint64_t ms;

	assert_true(text_to_time("2001-09-09T01:46:40Z", &ms));
	assert_int_equal(ms, 1000000000000);
	assert_true(text_to_time("2001-09-09T00:16:40.123999-01:30", &ms));
	assert_int_equal(ms, 1000000000123);
	assert_true(text_to_time("1969-12-31T00:00:00Z", &ms));
	assert_int_equal(ms, 0);
	for (size_t i = 0; i < ARRAY_LEN(bad); i++)
		assert_false(text_to_time(bad[i], &ms));
}

static void any_time_can_be_written(UNUSED void **state)
{
	assert_string_equal(text_of_time_ms(1000000000012).text, "2001-09-09T01:46:40.012Z");
	assert_string_equal(text_of_time(0, 5).text, "1970-01-01T00:00:00.000000005Z");
	assert_string_equal(text_of_time(UINT64_MAX, 0).text, "9999-12-31T23:59:59.000Z");
}

static void base64_comes_back_at_every_length(UNUSED void **state)
{
	static const uint8_t bytes[] = { 0xfb, 0xff, 0, 0xfe, 1, 2, 0 };

	for (size_t len = 1; len <= sizeof(bytes); len++) {
		AUTO_BUF struct buf text = { 0 }, back = { 0 };

		text_add_base64(&text, bytes, len);
		assert_true(text_from_base64(&back, bytes_as_text(&text)));
		assert_int_equal(back.len, len);
		assert_memory_equal(back.data, bytes, len);
	}
}

static void base64_may_be_url_safe_but_not_malformed(UNUSED void **state)
{
	static const char *const bad[] = { "A", "AA=A", "A===", "AA A", "====" };
	AUTO_BUF struct buf out = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(bad); i++)
		assert_false(text_from_base64(&out, bad[i]));
	assert_true(text_from_base64(&out, ""));
	assert_true(text_from_base64(&out, "-_8"));
	assert_int_equal(out.len, 2);
	assert_memory_equal(out.data, "\xfb\xff", 2);
}

#define LOST "\xef\xbf\xbd"

static void bytes_that_are_not_utf8_are_replaced(UNUSED void **state)
{
	AUTO_BUF struct buf out = { 0 };

	text_add_utf8(&out, "\xf0\x9f\x98\x80|\xc0\xaf|\xed\xa0\x80|\xe2\x82");
	assert_string_equal(bytes_as_text(&out),
			    "\xf0\x9f\x98\x80|" LOST LOST "|" LOST LOST LOST "|" LOST LOST);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_number_is_digits_within_its_limit),
		cmocka_unit_test(times_are_read_with_their_offset),
		cmocka_unit_test(any_time_can_be_written),
		cmocka_unit_test(base64_comes_back_at_every_length),
		cmocka_unit_test(base64_may_be_url_safe_but_not_malformed),
		cmocka_unit_test(bytes_that_are_not_utf8_are_replaced),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
