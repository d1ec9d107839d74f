#include "scope.h"

#include "testing.h"

static void assert_path(const char *workdir, const char *path, const char *expected)
{
	AUTO_SCOPE struct scope scope = {
		.account.home = xstrdup("/home/user"),
		.workdir = workdir ? xstrdup(workdir) : NULL,
	};
	AUTO_FREE char *actual = scope_path(&scope, path);

	assert_string_equal(actual, expected);
}

TEST(relative_paths_start_at_the_home)
{
	assert_path("/srv", "a/b", "/home/user/a/b");
	assert_path("/srv", "~", "/home/user");
	assert_path("/srv", "~/a", "/home/user/a");
	assert_path("/srv", "~draft", "/home/user/~draft");
	assert_path("/srv", "../other", "/home/other");
}

TEST(an_empty_path_is_the_workdir_or_else_the_home)
{
	assert_path("/srv/app/", "", "/srv/app");
	assert_path(NULL, "", "/home/user");
}

TEST(paths_are_tidied)
{
	assert_path(NULL, "//a/./b//", "/a/b");
	assert_path(NULL, "/../../a/..", "/");
	assert_path(NULL, "/a/.../..b/.c", "/a/.../..b/.c");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(relative_paths_start_at_the_home),
		cmocka_unit_test(an_empty_path_is_the_workdir_or_else_the_home),
		cmocka_unit_test(paths_are_tidied),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
