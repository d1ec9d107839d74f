/*
 * ignore_test.c - patterns mean what gitignore(5) says.
 */
#include "ignore.h"

#include "lib/test.h"

static void patterns_match_as_in_git(UNUSED void **state)
{
	static const struct {
		const char *lines, *path;
		bool is_directory, matches;
	} cases[] = {
		{ "*.o", "a/b/c.o", false, true },
		{ "/c.o", "a/c.o", false, false },
		{ "a/*.o", "a/b/c.o", false, false },
		{ "out/", "a/out", true, true },
		{ "out/", "a/out", false, false },
		{ "**/a/b", "x/y/a/b", false, true },
		{ "a/**/b", "a/b", false, true },
		{ "a/**", "a", true, false },
		{ "a/**", "a/b/c", false, true },
		{ "*.o\n!keep.o", "keep.o", false, false },
		{ "#a", "#a", false, false },
		{ "\\#a", "#a", false, true },
		{ "a\\ ", "a ", false, true },
		{ "\xef\xbb\xbf*.o \r\nb\r\n", "c.o", false, true },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO_IGNORE struct ignore ignore = { 0 };

		ignore_add(&ignore, "", cases[i].lines);
		if (ignore_matches(&ignore, cases[i].path, cases[i].is_directory) !=
		    cases[i].matches)
			fail_with_error(cases[i].lines, cases[i].path);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(patterns_match_as_in_git) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
