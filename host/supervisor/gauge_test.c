#include "gauge.c" /* NOLINT(bugprone-suspicious-include) */

#include "lib/test.h"

static void idle_and_waiting_time_are_not_busy(UNUSED void **state)
{
	char early[] = "cpu  100 0 50 800 50 0 0 0 70 0\ncpu0 9 9 9 9 9 9 9 9 9 9\n";
	char late[] = "cpu  130 5 60 935 65 2 2 1 99 0\ncpu0 9 9 9 9 9 9 9 9 9 9\n";
	const struct ticks before = parse_ticks(early), after = parse_ticks(late);

	assert_int_equal(busy_permille(before, after), 250);
	assert_int_equal(busy_permille(after, after), 0);
}

static void private_memory_is_the_guests_and_the_kernels(UNUSED void **state)
{
	assert_int_equal(parse_private_mib("anon 10485760\nfile 99999999\nkernel 2097152\n"
					   "kernel_stack 1048576\n"),
			 12);
}

static void only_the_newest_are_kept_and_only_later_ones_listed(UNUSED void **state)
{
	AUTO_BUF struct buf all = { 0 }, later = { 0 };

	for (taken = 0; taken < GAUGES_KEPT + 10; taken++)
		ring[taken % GAUGES_KEPT].time_ms = taken + 1;
	gauge_list(0, &all);
	gauge_list(GAUGES_KEPT + 8, &later);
	assert_int_equal(all.len, sizeof(ring));
	assert_memory_equal(all.data, &ring[10], sizeof(*ring));
	assert_int_equal(later.len, 2 * sizeof(*ring));
	assert_memory_equal(later.data, &ring[8], later.len);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(idle_and_waiting_time_are_not_busy),
		cmocka_unit_test(private_memory_is_the_guests_and_the_kernels),
		cmocka_unit_test(only_the_newest_are_kept_and_only_later_ones_listed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
