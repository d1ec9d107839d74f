#include "lib/test.h"

#include <errno.h>

static void context_goes_before_the_cause(UNUSED void **state)
{
	errno = ENOSPC;
	fail_errno(&err, "write %s", "state");
	assert_int_equal(errno, ENOSPC);
	assert_fails(fail_wrap(&err, "save"), ERR_INTERNAL,
		     "save: write state: No space left on device");
}

static void a_long_context_never_hides_the_cause(UNUSED void **state)
{
	fail(&err, ERR_NOT_FOUND, "it is gone");
	assert_fails(fail_wrap(&err, "%1000s", "path"), ERR_NOT_FOUND, ": it is gone");
}

static void text_is_cut_between_characters(UNUSED void **state)
{
	AUTO_BUF struct buf euros = { 0 };

	for (int i = 0; i < 200; i++)
		buf_add(&euros, "\xe2\x82\xac", 3);
	fail(&err, ERR_INVALID, "%.*s", (int)euros.len, euros.data);
	assert_int_equal(strlen(err.text), (sizeof(err.text) - 1) / 3 * 3);
}

static void an_error_from_elsewhere_is_made_safe(UNUSED void **state)
{
	memset(&err, 0x9b, sizeof(err));
	memcpy(err.text, "a\nb\x1b", 4);
	error_sanitize(&err);
	assert_int_equal(err.kind, ERR_INTERNAL);
	assert_memory_equal(err.text, "a?b??", 5);
	assert_int_equal(strlen(err.text), sizeof(err.text) - 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(context_goes_before_the_cause),
		cmocka_unit_test(a_long_context_never_hides_the_cause),
		cmocka_unit_test(text_is_cut_between_characters),
		cmocka_unit_test(an_error_from_elsewhere_is_made_safe),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
