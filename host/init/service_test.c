#include "lib/test_scratch.h"

#include "service.h"

static unsigned launches;

static void the_delay_doubles_to_a_ceiling_and_a_long_run_resets_it(UNUSED void **state)
{
	static const uint64_t expected[] = { 100, 200, 400, 800, 1600, 3200, 6400, 10000, 10000 };
	uint64_t delay_ms = 0;

	for (size_t i = 0; i < ARRAY_LEN(expected); i++) {
		delay_ms = service_next_delay_ms(delay_ms, 5);
		assert_int_equal(delay_ms, expected[i]);
	}
	assert_int_equal(service_next_delay_ms(delay_ms, 10000), 100);
}

/* It fails to start, then starts and ends, then finds its work gone. */
static int launch_unsteady(struct service *service, struct error *err)
{
	if (++launches == 1)
		return fail(err, ERR_INTERNAL, "not yet");
	if (launches == 2)
		return child_start(&service->child, &(struct launch){ 0 }, err);
	return fail(err, ERR_NOT_FOUND, "gone");
}

static void a_service_is_retried_until_its_work_has_gone(UNUSED void **state)
{
	struct service service = { .name = "unsteady", .launch = launch_unsteady };
	struct error err;

	assert_int_equal(loop_open(&err), 0);
	launches = 0;
	service_start(&service);
	service_start(&service);
	assert_int_equal(launches, 1);
	REPEAT_UNTIL(launches == 3, (loop_turn(5), child_reap()));
	assert_false(timer_active(&service.restart));
	loop_close();
}

static int wait_for_ever(UNUSED struct error *err)
{
	return pause();
}

static int launch_steady(struct service *service, struct error *err)
{
	if (++launches == 3)
		return fail(err, ERR_NOT_FOUND, "gone");
	return child_start(&service->child, &(struct launch){ .call = wait_for_ever }, err);
}

/* The loop never turns, so no timer has a part. */
static void a_service_that_is_replaced_starts_again_with_no_wait(UNUSED void **state)
{
	struct service service = { .name = "steady", .launch = launch_steady };

	launches = 0;
	for (unsigned expected = 1; expected <= 3; expected++) {
		service_replace(&service);
		REPEAT_UNTIL(launches == expected, (usleep(1000), child_reap()));
	}
	assert_int_equal(service.child.pid, 0);
	assert_false(timer_active(&service.restart));
}

static void nothing_restarts_during_shutdown(UNUSED void **state)
{
	struct service service = { .name = "unsteady", .launch = launch_unsteady };

	launches = 1;
	service_start(&service);
	service_retire_all();
	REPEAT_UNTIL(!child_reap(), usleep(1000));
	assert_false(timer_active(&service.restart));
	service_start(&service);
	assert_int_equal(launches, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_delay_doubles_to_a_ceiling_and_a_long_run_resets_it),
		cmocka_unit_test(a_service_is_retried_until_its_work_has_gone),
		cmocka_unit_test(a_service_that_is_replaced_starts_again_with_no_wait),
		cmocka_unit_test(nothing_restarts_during_shutdown),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
