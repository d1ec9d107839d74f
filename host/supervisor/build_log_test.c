#include "lib/test.h"

#include "build_log.h"

#include <string.h>

static void lines_come_back_by_their_number(UNUSED void **state)
{
	struct control_build_line line;
	struct build_log log = { 0 };

	build_log_add(&log, BUILD_INFO, "%s", "first %s");
	build_log_add(&log, BUILD_FAULT, "%s", "");
	build_log_add(&log, BUILD_DEBUG, "%*s", (int)(2 * BUILD_LOG_LINE_MAX), "long");
	assert_int_equal(build_log_count(&log), 3);
	assert_string_equal(build_log_line(&log, 1, &line), "");
	assert_int_equal(line.level, BUILD_FAULT);
	assert_string_equal(build_log_line(&log, 0, &line), "first %s");
	assert_int_equal(strlen(build_log_line(&log, 2, &line)), BUILD_LOG_LINE_MAX);
	build_log_free(&log);
}

static void a_full_log_says_so_once(UNUSED void **state)
{
	struct control_build_line line;
	struct build_log log = { 0 };

	for (size_t i = 0; i < 2 * BUILD_LOG_MAX / KIB; i++)
		build_log_add(&log, BUILD_INFO, "%1024s", "x");
	assert_true(log.lines.len < BUILD_LOG_MAX + BUILD_LOG_LINE_MAX);
	assert_non_null(strstr(build_log_line(&log, build_log_count(&log) - 1, &line), "limit"));
	assert_int_equal(line.level, BUILD_WARN);
	build_log_line(&log, build_log_count(&log) - 2, &line);
	assert_int_equal(line.level, BUILD_INFO);
	build_log_free(&log);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lines_come_back_by_their_number),
		cmocka_unit_test(a_full_log_says_so_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
