/*
 * lines_test.c - a diff must turn the old text into the new, whatever they are.
 */
#include "lines.h"

#include "lib/test.h"
#include "text.h"

static char *diff(const char *old_text, const char *new_text, bool raw)
{
	AUTO_BUF struct buf old = { 0 }, new = { 0 };
	char *printed = NULL;
	size_t len;
	FILE *out = open_memstream(&printed, &len);

	buf_printf(&old, "%s", old_text);
	buf_printf(&new, "%s", new_text);
	lines_print_hunks(out, &old, &new, raw);
	fclose(out);
	return printed;
}

static void assert_diff(const char *old, const char *new, const char *expected)
{
	AUTO_FREE char *printed = diff(old, new, false);

	assert_string_equal(printed, expected);
}

static void shows_the_ends_of_a_file(UNUSED void **state)
{
	assert_diff("a\n", "a\n", "");
	assert_diff("", "a\n", "@@ -0,0 +1,1 @@\n+a\n");
	assert_diff("a\n", "", "@@ -1,1 +0,0 @@\n-a\n");
	assert_diff("a\n", "a", "@@ -1,1 +1,1 @@\n-a\n+a\n\\ No newline at end of file\n");
}

static void finds_the_fewest_edits(UNUSED void **state)
{
	assert_diff("a\nb\nc\nd\n", "b\nx\nc\n", "@@ -1,4 +1,3 @@\n-a\n b\n+x\n c\n-d\n");
}

static void escapes_all_that_could_hide_a_line_but_not_tabs(UNUSED void **state)
{
	assert_diff("", "\tx\r\033[A\xe2\x80\xae\n",
		    "@@ -0,0 +1,1 @@\n+\tx\\x0d\\x1b[A\\u{202e}\n");
}

/* Every line is two bytes. */
static void assert_patches(const char *old, const char *new)
{
	AUTO_FREE char *printed = diff(old, new, true), *result = NULL;
	AUTO_BUF struct buf made = { 0 };
	size_t at = 0;

	for (char *line = printed; *line; line = strchr(line, '\n') + 1) {
		if (*line == '@') {
			const size_t first = strtoul(line + strlen("@@ -"), NULL, 10);
			const size_t start = 2 * (first - (first > 0));

			assert_true(start >= at);
			buf_add(&made, old + at, start - at);
			at = start;
			continue;
		}
		if (*line != '+')
			assert_memory_equal(line + 1, old + (at += 2) - 2, 2);
		if (*line != '-')
			buf_add(&made, line + 1, 2);
	}
	buf_printf(&made, "%s", old + at);
	result = text_of(&made);
	assert_string_equal(result, new);
}

static char *random_text(size_t lines, unsigned *seed)
{
	char *text = xcalloc(2 * lines + 1, 1);

	for (size_t i = 0; i < lines; i++) {
		text[2 * i] = (char)(rand_r(seed) % 5 ? 'a' : 'b' + rand_r(seed) % 3);
		text[2 * i + 1] = '\n';
	}
	return text;
}

static void any_pair_patches_even_beyond_the_limit(UNUSED void **state)
{
	for (unsigned round = 0, seed = 1; round <= 400; round++) {
		const size_t more = round == 400 ? 20000 : 0;
		AUTO_FREE char *old = random_text(more + (size_t)rand_r(&seed) % 60, &seed);
		AUTO_FREE char *new = random_text(more + (size_t)rand_r(&seed) % 60, &seed);

		assert_patches(old, new);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(shows_the_ends_of_a_file),
		cmocka_unit_test(finds_the_fewest_edits),
		cmocka_unit_test(escapes_all_that_could_hide_a_line_but_not_tabs),
		cmocka_unit_test(any_pair_patches_even_beyond_the_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
