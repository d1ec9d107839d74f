#include "lib/test.h"

#include "editing.h"

static void a_line_replaces_its_own_setting_however_that_was_saved(UNUSED void **state)
{
	static const char *const cases[][3] = {
		{ "", "dns = 192.0.2.1", "dns = 192.0.2.1\n" },
		{ "\ufeff DNS=a\r\nntp = b", "dns = c", "ntp = b\ndns = c\n" },
		{ "# dns = a\rdns_more = b\rdns = c\r", "dns =", "# dns = a\ndns_more = b\n" },
		{ "a slip\n", "a slip =", "" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		AUTO_FREE char *result = editing_apply(cases[i][0], cases[i][1]);

		assert_string_equal(result, cases[i][2]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_line_replaces_its_own_setting_however_that_was_saved),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
