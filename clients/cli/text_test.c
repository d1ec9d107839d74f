/*
 * text_test.c - escapes, numbers, durations and base64.
 */
#include "lib/test.h"

#include "text.h"

static void expect_printed(const char *text, const char *expected, size_t columns)
{
	size_t width;
	AUTO_FREE char *printed = text_printable(text, &width);

	assert_string_equal(printed, expected);
	assert_int_equal(width, columns);
}

static void printable_text_keeps_letters_and_counts_their_columns(UNUSED void **state)
{
	expect_printed("", "", 0);
	expect_printed("naïve 日本", "naïve 日本", 10);
}

static void printable_text_cannot_drive_a_terminal(UNUSED void **state)
{
	expect_printed("\033[2J\r\n\t\177", "\\x1b[2J\\x0d\\n\\t\\x7f", 19);
	expect_printed("\xc2\x9b", "\\u{9b}", 6);
	expect_printed("\x9b\xe6\x97", "\\x9b\\xe6\\x97", 12);
}

static void printable_text_cannot_reorder_a_line(UNUSED void **state)
{
	const char override[] = { '\xe2', '\x80', '\xae', 'x', '\0' };

	expect_printed(override, "\\u{202e}x", 9);
}

static void a_number_is_only_digits_within_its_range(UNUSED void **state)
{
	static const char *const bad[] = { "",	 "0",	"11",
					   "-1", "+1",	" 1",
					   "1 ", "0x1", "18446744073709551617" };
	uint64_t value;

	assert_int_equal(text_number("10", 1, 10, &value, &err), 0);
	assert_int_equal(value, 10);
	for (size_t i = 0; i < ARRAY_LEN(bad); i++)
		assert_int_equal(text_number(bad[i], 1, 10, &value, &err), -1);
}

static void a_duration_has_at_most_one_unit(UNUSED void **state)
{
	static const char *const bad[] = { "", "m", "0", "1.5h", "1h30m", "5w", "99999999d" };
	uint64_t seconds;

	assert_int_equal(text_duration("90", &seconds, &err), 0);
	assert_int_equal(seconds, 90);
	assert_int_equal(text_duration("2d", &seconds, &err), 0);
	assert_int_equal(seconds, 172800);
	for (size_t i = 0; i < ARRAY_LEN(bad); i++)
		assert_int_equal(text_duration(bad[i], &seconds, &err), -1);
}

static void base64_keeps_trailing_zero_bytes_and_adds_none(UNUSED void **state)
{
	const uint8_t bytes[] = { 0xff, 0, 0, 0, 0 };

	for (size_t len = 0; len <= sizeof(bytes); len++) {
		AUTO_FREE char *encoded = text_to_base64(bytes, len);
		AUTO_BUF struct buf decoded = { 0 };

		assert_int_equal(text_from_base64(encoded, &decoded, &err), 0);
		assert_int_equal(decoded.len, len);
		assert_memory_equal(decoded.data, bytes, len);
	}
}

static void bad_base64_is_refused(UNUSED void **state)
{
	AUTO_BUF struct buf decoded = { 0 };

	assert_int_equal(text_from_base64("=", &decoded, &err), -1);
	assert_int_equal(text_from_base64("a*cd", &decoded, &err), -1);
	assert_int_equal(decoded.len, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(printable_text_keeps_letters_and_counts_their_columns),
		cmocka_unit_test(printable_text_cannot_drive_a_terminal),
		cmocka_unit_test(printable_text_cannot_reorder_a_line),
		cmocka_unit_test(a_number_is_only_digits_within_its_range),
		cmocka_unit_test(a_duration_has_at_most_one_unit),
		cmocka_unit_test(base64_keeps_trailing_zero_bytes_and_adds_none),
		cmocka_unit_test(bad_base64_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
