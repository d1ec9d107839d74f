#include "lib/test_scratch.h"

#include <signal.h>
#include <sys/wait.h>

#include "child.h"

#define SHELL(script) ((char *const[]){ ARG("/bin/sh"), ARG("-c"), ARG(script), NULL })

static int last_status;

static void on_end(UNUSED struct child *child, int wait_status)
{
	last_status = wait_status;
}

static int run(const struct launch *launch)
{
	struct child child = { .ended = on_end };
	struct error err;

	assert_int_equal(child_start(&child, launch, &err), 0);
	REPEAT_UNTIL(!child_reap(), usleep(1000));
	assert_int_equal(child.pid, 0);
	return last_status;
}

static void a_child_gets_its_descriptors_in_order_and_no_others(UNUSED void **state)
{
	AUTO_FD int first = open("first", O_WRONLY | O_CREAT, 0600); /* inheritable, and often 3 */
	AUTO_FD int second = open("second", O_WRONLY | O_CREAT, 0600);
	AUTO_FD int stray = fcntl(first, F_DUPFD, 9);
	AUTO_BUF struct buf text = { 0 };
	const struct launch launch = {
		.argv = SHELL("echo one; echo three >&3; test ! -e /proc/$$/fd/9"),
		.fds = { -1, first, -1, second },
		.fd_count = 4,
	};
	struct error err;

	assert_int_equal(stray, 9);
	assert_int_equal(run(&launch), 0);
	assert_int_equal(file_read(AT_FDCWD, "first", KIB, &text, &err), 0);
	assert_int_equal(file_read(AT_FDCWD, "second", KIB, &text, &err), 0);
	assert_string_equal(text.data, "one\nthree\n");
}

static int terminate_self(UNUSED struct error *err)
{
	return raise(SIGTERM);
}

static void a_child_does_not_inherit_blocked_signals(UNUSED void **state)
{
	sigset_t term, before;
	AUTO_FREE char *end = NULL;

	sigemptyset(&term);
	sigaddset(&term, SIGTERM);
	sigprocmask(SIG_BLOCK, &term, &before);
	end = run_describe(run(&(struct launch){ .call = terminate_self }));
	sigprocmask(SIG_SETMASK, &before, NULL);
	assert_string_equal(end, "was killed by signal 15 (Terminated)");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(a_child_gets_its_descriptors_in_order_and_no_others),
		SCRATCH_TEST(a_child_does_not_inherit_blocked_signals),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
