#include "lib/test.h"

#include <sys/eventfd.h>

#include "lib/loop.h"

static struct timer timers[200];
static struct watch watches[2];
static uint64_t last_due_ms;
static size_t calls;

static int set_up(UNUSED void **state)
{
	calls = 0;
	return loop_open(&err);
}

static int tear_down(UNUSED void **state)
{
	loop_close();
	return 0;
}

static void check_order(struct timer *timer)
{
	assert_true(timer->due_ms >= last_due_ms);
	assert_int_not_equal((timer - timers) % 4, 0);
	last_due_ms = timer->due_ms;
	calls++;
}

static void timers_fire_in_order_and_stopped_ones_never(UNUSED void **state)
{
	for (size_t i = 0; i < ARRAY_LEN(timers); i++)
		timer_start(&timers[i], i * 37 % 50, check_order);
	for (size_t i = 0; i < ARRAY_LEN(timers); i += 4) {
		timer_stop(&timers[i]);
		timer_start(&timers[i + 1], i * 11 % 50, check_order);
	}
	while (calls < ARRAY_LEN(timers) / 4 * 3)
		loop_turn(-1);
	for (size_t i = 0; i < ARRAY_LEN(timers); i++)
		assert_false(timer_active(&timers[i]));
}

static void close_both(UNUSED struct watch *watch, UNUSED uint32_t events)
{
	watch_close(&watches[0]);
	watch_close(&watches[1]);
	calls++;
}

static void a_watch_stopped_within_a_batch_does_not_fire(UNUSED void **state)
{
	for (size_t i = 0; i < ARRAY_LEN(watches); i++)
		assert_ok(watch_start(&watches[i], eventfd(1, 0), EPOLLIN, close_both, &err));
	loop_turn(-1);
	assert_int_equal(calls, 1);
}

static void restart(struct timer *timer)
{
	calls++;
	timer_start(timer, 0, restart);
}

static void a_timer_that_restarts_itself_lets_the_turn_end(UNUSED void **state)
{
	timer_start(&timers[0], 0, restart);
	loop_turn(-1);
	assert_int_equal(calls, 1);
	timer_stop(&timers[0]);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(timers_fire_in_order_and_stopped_ones_never),
		TEST(a_watch_stopped_within_a_batch_does_not_fire),
		TEST(a_timer_that_restarts_itself_lets_the_turn_end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
