/*
 * text_test.c - escapes, numbers, durations and base64.
 */
#include "text.h"

#include "lib/test.h"

static void expect_printed(const char *text, const char *expected, size_t columns)
{
	size_t width;
	AUTO_FREE char *printed = text_printable(text, &width);

	assert_string_equal(printed, expected);
	assert_int_equal(width, columns);
}

TEST(printable_text_keeps_letters_and_counts_their_columns)
{
	expect_printed("", "", 0);
	expect_printed("naïve 日本", "naïve 日本", 10);
}

TEST(printable_text_cannot_drive_a_terminal)
{
	expect_printed("\033[2J\r\n\t\177", "\\x1b[2J\\x0d\\n\\t\\x7f", 19);
	expect_printed("\xc2\x9b", "\\u{9b}", 6);
	expect_printed("\x9b\xe6\x97", "\\x9b\\xe6\\x97", 12);
}

TEST(printable_text_cannot_reorder_a_line)
{
	const char override[] = { '\xe2', '\x80', '\xae', 'x', '\0' };

	expect_printed(override, "\\u{202e}x", 9);
}

TEST(a_number_is_only_digits_within_its_range)
{
	static const char *const bad[] = { "",	 "0",	"11",
					   "-1", "+1",	" 1",
					   "1 ", "0x1", "18446744073709551617" };
	struct error err;
	uint64_t value;

	assert_int_equal(text_number("10", 1, 10, &value, &err), 0);
	assert_int_equal(value, 10);
	for (size_t i = 0; i < ARRAY_LEN(bad); i++)
		assert_int_equal(text_number(bad[i], 1, 10, &value, &err), -1);
}

TEST(a_duration_has_at_most_one_unit)
{
	static const char *const bad[] = { "", "m", "0", "1.5h", "1h30m", "5w", "99999999d" };
	struct error err;
	uint64_t seconds;

	assert_int_equal(text_duration("90", &seconds, &err), 0);
	assert_int_equal(seconds, 90);
	assert_int_equal(text_duration("2d", &seconds, &err), 0);
	assert_int_equal(seconds, 172800);
	for (size_t i = 0; i < ARRAY_LEN(bad); i++)
		assert_int_equal(text_duration(bad[i], &seconds, &err), -1);
}

TEST(base64_keeps_trailing_zero_bytes_and_adds_none)
{
	const uint8_t bytes[] = { 0xff, 0, 0, 0, 0 };
	struct error err;

	for (size_t len = 0; len <= sizeof(bytes); len++) {
		AUTO_FREE char *encoded = text_to_base64(bytes, len);
		AUTO_BUF struct buf decoded = { 0 };

		assert_int_equal(text_from_base64(encoded, &decoded, &err), 0);
		assert_int_equal(decoded.len, len);
		assert_memory_equal(decoded.data, bytes, len);
	}
}

TEST(bad_base64_is_refused)
{
	AUTO_BUF struct buf decoded = { 0 };
	struct error err;

	assert_int_equal(text_from_base64("=", &decoded, &err), -1);
	assert_int_equal(text_from_base64("a*cd", &decoded, &err), -1);
	assert_int_equal(decoded.len, 0);
}
