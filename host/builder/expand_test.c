/*
 * expand_test.c - variables, paths and words.
 */
#include "expand.h"

#include "lib/test.h"
#include "words.h"

static void variables_expand_as_in_a_dockerfile(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "$A/${A}b/$Ab/$NO", "1/1b//" },
		{ "${A:-x} ${NO:-x} ${E:-x} ${E-x}", "1 x x " },
		{ "${A:+x} ${NO:+x} ${E:+x} ${E+x}", "x   x" },
		{ "${NO:-${E:-$A}!} ${A:-${NO:-y}z}.", "1! 1." },
		{ "\\$A C:\\\\d\\n \"'`a` $(b) $1 $ }$", "$A C:\\\\d\\n \"'`a` $(b) $1 $ }$" },
		{ "$D", "$A" },
		{ "/x:$PATH", "/x:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin" },
	};
	AUTO_JSON json_t *env = json_pack("{ss ss ss}", "A", "1", "E", "", "D", "$A");

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO_FREE char *expanded = expand_text(cases[i][0], env, &err);

		assert_non_null(expanded);
		assert_string_equal(expanded, cases[i][1]);
	}
}

static void what_cannot_be_expanded_is_refused(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "${A%.c}", "is none of" },   { "${}", "is none of" },
		{ "${A", "is none of" },       { "${A:", "is none of" },
		{ "${A:-b", "closing brace" }, { "$L$L", "over the limit" },
	};
	AUTO_FREE char *wide = xasprintf("%65536s", "");
	AUTO_JSON json_t *env = json_pack("{ss}", "L", wide);

	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		assert_fails(expand_text(cases[i][0], env, &err) ? 0 : -1, ERR_INVALID,
			     cases[i][1]);
}

static void paths_are_tidied_and_stay_under_the_top(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "", "/a/b" },		  { "c//./d/", "/a/b/c/d" }, { "../../../..", "/" },
		{ "/.x/..y", "/.x/..y" }, { "../c", "/a/c" },	     { "/", "/" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO_FREE char *path = expand_path("/a/b", cases[i][0]);

		assert_string_equal(path, cases[i][1]);
	}
}

static void words_that_are_joined_split_the_same(UNUSED void **state)
{
	AUTO_JSON json_t *words = json_pack("[sssss]", "A=b", "", "it's", "$x *\n", "--c=d");
	AUTO_FREE char *line = words_join(words);
	AUTO_JSON json_t *again = words_split(line);

	assert_string_equal(line, "'A=b' '' 'it'\"'\"'s' '$x *\n' --c=d");
	assert_true(json_equal(words, again));
}

static void a_line_that_needs_a_shell_is_not_split(UNUSED void **state)
{
	static const char *const lines[] = {
		" ", "a; b", "a $b", "a \"$b\"", "a 'b", "a *", "a\nb"
	};

	for (size_t i = 0; i < ARRAY_LEN(lines); i++)
		assert_null(words_split(lines[i]));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(variables_expand_as_in_a_dockerfile),
		cmocka_unit_test(what_cannot_be_expanded_is_refused),
		cmocka_unit_test(paths_are_tidied_and_stay_under_the_top),
		cmocka_unit_test(words_that_are_joined_split_the_same),
		cmocka_unit_test(a_line_that_needs_a_shell_is_not_split),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
