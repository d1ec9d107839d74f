#include "lib/test.h"

#include "lib/run.h"

static int shell(const char *script)
{
	return run_program(WORDS("/bin/sh", "-c", script), -1, -1, &err);
}

static void a_failed_program_gives_its_first_complaint(UNUSED void **state)
{
	assert_ok(shell("echo a warning >&2"));
	assert_int_equal(shell("echo noise; printf 'bad key\\nusage' >&2; exit 1"), -1);
	assert_string_equal(err.text, "bad key");
}

static void a_status_can_name_the_kind_of_error(UNUSED void **state)
{
	assert_fails(shell("echo gone >&2; exit 102"), ERR_NOT_FOUND, "gone");
	assert_fails(shell("echo odd >&2; exit 199"), ERR_INVALID, "odd");
}

static void a_silent_failure_gives_its_status(UNUSED void **state)
{
	assert_fails(shell("exit 3"), ERR_INTERNAL, "/bin/sh exited with status 3");
}

static void a_missing_program_is_named(UNUSED void **state)
{
	assert_fails(run_program(WORDS("./absent"), -1, -1, &err), ERR_INTERNAL,
		     "run ./absent: No such file");
}

static void input_and_output_are_the_callers(UNUSED void **state)
{
	AUTO_FD int in = run_input("word", 4, &err), out = test_file(0);
	char copy[5] = "";

	assert_ok(run_program(WORDS("/bin/cat"), in, out, &err));
	assert_int_equal(fd_read_at(out, copy, 4, 0), 0);
	assert_string_equal(copy, "word");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_failed_program_gives_its_first_complaint),
		cmocka_unit_test(a_status_can_name_the_kind_of_error),
		cmocka_unit_test(a_silent_failure_gives_its_status),
		cmocka_unit_test(a_missing_program_is_named),
		cmocka_unit_test(input_and_output_are_the_callers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
