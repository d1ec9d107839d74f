#include "guest_testing.h"

#define TEST(name) static void name(UNUSED void **state)
#define START "/process.Process/Start"

TEST(a_command_is_told_as_a_shell_would_take_it_without_its_variables)
{
	client_stream(START, STREAM,
		      "{'process':{'cmd':'/bin/sh','args':['-c','echo \\u0027a b',''],'cwd':'/x y',"
		      "'envs':{'TOKEN':'hidden'}}}");
	assert_int_equal(world.noted.note.kind, NOTE_COMMAND_START);
	assert_string_equal(world.noted.note.subject, ID);
	assert_string_equal(world.note, ":: in '/x y' runs /bin/sh -c 'echo '\"'\"'a b' ''");
}

TEST(a_long_command_is_cut_and_says_so)
{
	AUTO_FREE char *word = repeated('a', 20000);
	AUTO_FREE char *message = xasprintf("{'process':{'cmd':'%s'}}", word);

	client_stream(START, STREAM, message);
	assert_non_null(strstr(world.note, "aaa [cut from 20008 bytes]"));
}

TEST(a_change_of_files_is_told_and_a_look_is_not)
{
	client_call("/filesystem.Filesystem/Stat", "{'path':'a'}");
	assert_string_equal(world.note, "");
	client_call("/filesystem.Filesystem/Move", "{'source':'a to b','destination':'c'}");
	assert_string_equal(world.note, ":: moves 'a to b' to c");
}

TEST(nothing_reaches_the_guest_while_too_many_notes_wait)
{
	world.told = NOTES_MAX;
	client_call("/filesystem.Filesystem/Remove", "{'path':'a'}");
	assert_refused(503, "the audit log is not keeping up");
	assert_false(guest_is_called());
}

TEST(a_wrong_token_is_told_without_the_query)
{
	client_request("GET", "/files?path=hidden", "e2b-sandbox-id: " ID "\nx-access-token: no\n",
		       "");
	assert_int_equal(world.noted.note.kind, NOTE_REFUSAL);
	assert_string_equal(world.note, ":: GET /files (wrong token)");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		world_test(a_command_is_told_as_a_shell_would_take_it_without_its_variables),
		world_test(a_long_command_is_cut_and_says_so),
		world_test(a_change_of_files_is_told_and_a_look_is_not),
		world_test(nothing_reaches_the_guest_while_too_many_notes_wait),
		world_test(a_wrong_token_is_told_without_the_query),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
