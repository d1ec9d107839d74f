/*
 * base_test.c - what becomes of an allocation that fails. The test plays the allocator.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

static unsigned refusals;

#define REFUSED_OR(result) (refusals ? (refusals--, NULL) : (result))
#define calloc(count, size) REFUSED_OR(calloc(count, size))
#define reallocarray(old, count, size) REFUSED_OR(reallocarray(old, count, size))
#define vasprintf(text, fmt, args) (refusals ? (refusals--, -1) : vasprintf(text, fmt, args))
#include "lib/base.c" /* NOLINT(bugprone-suspicious-include) */

#include "lib/test.h"

static void a_program_that_cannot_allocate_ends(UNUSED void **state)
{
	const pid_t pid = fork();
	int wait_status;

	if (pid == 0) {
		refusals = 1;
		free(xcalloc(1, 1));
		_exit(0);
	}
	assert_int_equal(waitpid(pid, &wait_status, 0), pid);
	assert_int_equal(wait_status, W_EXITCODE(1, 0));
}

static void a_program_that_must_not_end_waits_for_memory(UNUSED void **state)
{
	AUTO_FREE char *zeros = NULL;
	AUTO_FREE char *text = NULL;

	xalloc_wait_for_memory();
	refusals = 2;
	zeros = xcalloc(1, 1);
	assert_string_equal(zeros, "");
	refusals = 2;
	text = xasprintf("%s %d", "kept", 7);
	refusals = 2;
	text = xreallocarray(text, 64, 1);
	assert_string_equal(text, "kept 7");
	assert_int_equal(refusals, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_program_that_cannot_allocate_ends),
		cmocka_unit_test(a_program_that_must_not_end_waits_for_memory),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
