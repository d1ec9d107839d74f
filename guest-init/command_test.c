#include "command.h"

#include "testing.h"

TEST(later_variables_win_and_none_is_repeated)
{
	struct outcome result;

	configure_sandbox(test_dir, LIST("A=image", "B=image", "A=sandbox", "HOME=/elsewhere"));
	result = run_command((struct start){ .argv = LIST("env"), .env = LIST("B=own=", "AB=") });
	configure_sandbox(test_dir, NO_LIST);

	assert_contains(result.out, "\nHOME=/elsewhere\nUSER=");
	assert_contains(result.out, "\nA=sandbox\nB=own=\nAB=\n");
	assert_null(strstr(result.out, "image"));
	assert_null(strstr(result.out, COMMAND_PATH_VARIABLE));
}

TEST(a_program_is_looked_for_in_its_own_path)
{
	AUTO_FREE char *path = xasprintf("PATH=/nowhere::%s", test_dir);
	struct outcome result;

	put_file("tool", "#!/bin/sh\necho \"[$1][$2]\"\n");
	assert_int_equal(chmod("tool", 0755), 0);
	result = run_command((struct start){ .argv = LIST("tool", "", "a b"), .env = LIST(path) });
	assert_string_equal(result.out, "[][a b]\n");
}

TEST(a_login_shell_is_told_the_path_to_restore)
{
	struct outcome result;

	put_file("fakesh", "#!/bin/sh\necho \"$" COMMAND_PATH_VARIABLE "\"\n");
	assert_int_equal(chmod("fakesh", 0755), 0);
	result = run_command((struct start){ .argv = LIST("./fakesh", "-i", "-l"),
					     .env = LIST("PATH=/opt/bin") });
	assert_string_equal(result.out, "/opt/bin\n");
	result = run_command((struct start){ .argv = LIST("./fakesh", "-c", "ls", "-l") });
	assert_string_equal(result.out, "\n");
}

static void assert_refused(struct start start, enum error_kind kind, const char *part)
{
	AUTO_PEER struct peer peer = peer_start(start);

	peer_expect_error(&peer, kind, part);
}

TEST(a_command_that_cannot_start_says_why)
{
	put_file("plain", "");
	assert_refused((struct start){ .argv = NO_LIST }, ERR_INVALID, "no program");
	assert_refused((struct start){ .argv = LIST("absent") }, ERR_INVALID, "'absent' in PATH");
	assert_refused((struct start){ .argv = LIST("/absent") }, ERR_INVALID, "run '/absent'");
	assert_refused((struct start){ .argv = LIST("./plain") }, ERR_INVALID, "Permission denied");
	assert_refused((struct start){ .script = "", .cwd = "/absent" }, ERR_INVALID,
		       "cwd '/absent' does not exist");
	assert_refused((struct start){ .script = "", .cwd = in_dir("plain") }, ERR_INVALID,
		       "Not a directory");
	assert_refused((struct start){ .script = "", .user = "no one" }, ERR_UNAUTHENTICATED,
		       "no user 'no one'");
	assert_refused((struct start){ .script = "", .env = LIST("=x") }, ERR_INVALID, "no name");
	assert_refused((struct start){ .script = "", .flags = 4 }, ERR_UNSUPPORTED, "flags");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(later_variables_win_and_none_is_repeated),
		cmocka_unit_test(a_program_is_looked_for_in_its_own_path),
		cmocka_unit_test(a_login_shell_is_told_the_path_to_restore),
		cmocka_unit_test(a_command_that_cannot_start_says_why),
	};

	return cmocka_run_group_tests(tests, guest_open, guest_close);
}
