#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <cmocka.h>
#undef fail

#include "lib/jail.h"

enum { ALLOWED = 0, KILLED = -1 };

static const struct jail_rule rules[] = {
	{ .call = "getppid" },
	{ "fcntl", JAIL_ARG_IS(1, F_GETFD) },
	{ .call = "getuid", .refuse_with = ENOENT },
};

/* Makes one call in a filtered child. Gives ALLOWED, KILLED or the call's errno. */
static int outcome(bool launch, long call, long a, long b, long c, long d)
{
	AUTO_BUF struct buf filter = { 0 };
	struct error err;
	int status;
	pid_t child;

	assert_int_equal(jail_compile(rules, ARRAY_LEN(rules), launch, &filter, &err), 0);
	child = fork();
	if (child == 0) {
		if (prctl(PR_SET_DUMPABLE, 0L) || prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) ||
		    jail_tighten(&filter, &err))
			_exit(255);
		syscall(SYS_exit_group, syscall(call, a, b, c, d, -1L, 0L) == -1 ? errno : ALLOWED);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	if (WIFEXITED(status))
		return WEXITSTATUS(status);
	assert_int_equal(WTERMSIG(status), SIGSYS);
	return KILLED;
}

static void a_call_is_allowed_refused_or_fatal(UNUSED void **state)
{
	assert_int_equal(outcome(true, SYS_getppid, 0, 0, 0, 0), ALLOWED);
	assert_int_equal(outcome(true, SYS_getuid, 0, 0, 0, 0), ENOENT);
	assert_int_equal(outcome(true, SYS_getgid, 0, 0, 0, 0), KILLED);
}

static void a_rule_holds_a_call_to_its_argument(UNUSED void **state)
{
	assert_int_equal(outcome(true, SYS_fcntl, STDOUT_FILENO, F_GETFD, 0, 0), ALLOWED);
	assert_int_equal(outcome(true, SYS_fcntl, STDOUT_FILENO, F_GETFL, 0, 0), KILLED);
}

static void memory_can_be_mapped_but_never_as_code(UNUSED void **state)
{
	const long flags = MAP_PRIVATE | MAP_ANONYMOUS;

	assert_int_equal(outcome(true, SYS_mmap, 0, 4096, PROT_READ | PROT_WRITE, flags), ALLOWED);
	assert_int_equal(outcome(true, SYS_mmap, 0, 4096, PROT_READ | PROT_EXEC, flags), KILLED);
}

static void no_process_can_be_made(UNUSED void **state)
{
	assert_int_equal(outcome(true, SYS_clone, SIGCHLD, 0, 0, 0), KILLED);
	assert_int_equal(outcome(true, SYS_clone3, 0, 0, 0, 0), KILLED);
}

static void start_up_calls_need_a_launch_filter(UNUSED void **state)
{
	assert_int_equal(outcome(true, SYS_set_tid_address, 0, 0, 0, 0), ALLOWED);
	assert_int_equal(outcome(false, SYS_set_tid_address, 0, 0, 0, 0), KILLED);
}

static void a_misspelt_call_fails_to_compile(UNUSED void **state)
{
	const struct jail_rule misspelt = { .call = "raed" };
	AUTO_BUF struct buf filter = { 0 };
	struct error err;

	assert_int_equal(jail_compile(&misspelt, 1, false, &filter, &err), -1);
	assert_non_null(strstr(err.text, "raed"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_call_is_allowed_refused_or_fatal),
		cmocka_unit_test(a_rule_holds_a_call_to_its_argument),
		cmocka_unit_test(memory_can_be_mapped_but_never_as_code),
		cmocka_unit_test(no_process_can_be_made),
		cmocka_unit_test(start_up_calls_need_a_launch_filter),
		cmocka_unit_test(a_misspelt_call_fails_to_compile),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
