/*
 * quota_test.c - a team with a quota of one sandbox, and what its node hears of the others.
 */
#include "clock_testing.h"

#define census_add_elsewhere played_elsewhere
#define census_check played_check
#define dispatch played_dispatch
#define usage_of played_usage
#include "node/quota.c" /* NOLINT(bugprone-suspicious-include) */

#include "lib/test.h"

static uint64_t here, far;
static bool is_deaf;
static size_t admitted, refused;

void played_elsewhere(UNUSED const char *team, struct quota *used)
{
	used->sandboxes += far;
}

int played_check(struct error *failure)
{
	return is_deaf ? fail(failure, ERR_UNAVAILABLE, "not heard") : 0;
}

struct quota played_usage(UNUSED const char *team)
{
	return (struct quota){ .sandboxes = here + far };
}

void played_dispatch(struct call *call)
{
	const int result = quota_admit(call, "team", &(struct control_template){ 0 }, &err);

	admitted += result == 0;
	refused += result < 0;
}

static void ask(struct call *call)
{
	call->arrived_ns = uptime_ms * 1000000;
	played_dispatch(call);
}

static void pass(uint64_t time_ms)
{
	uptime_ms += time_ms;
	on_poll(NULL);
}

static int set_up(UNUSED void **state)
{
	here = far = admitted = refused = 0;
	is_deaf = false;
	return 0;
}

static void a_kill_elsewhere_makes_room_for_the_create_that_follows_it(UNUSED void **state)
{
	struct call call = { 0 };

	far = 1;
	ask(&call);
	pass(2000);
	assert_int_equal(admitted + refused, 0);
	far = 0;
	pass(100);
	assert_int_equal(admitted, 1);
}

static void a_refusal_waits_only_for_figures_that_may_be_old(UNUSED void **state)
{
	struct call call = { 0 };

	here = 1;
	ask(&call);
	assert_int_equal(refused, 1);
	here = 0;
	is_deaf = true;
	ask(&call);
	assert_int_equal(refused, 1);
	pass(3000);
	assert_int_equal(refused, 2);
	assert_int_equal(err.kind, ERR_UNAVAILABLE);
}

static void only_so_many_calls_wait_for_newer_figures(UNUSED void **state)
{
	static struct call calls[257];

	far = 1;
	for (size_t i = 0; i < ARRAY_LEN(calls); i++)
		ask(&calls[i]);
	pass(100);
	assert_int_equal(refused, 1);
	pass(2900);
	assert_int_equal(refused, ARRAY_LEN(calls));
	assert_int_equal(err.kind, ERR_EXHAUSTED);
}

int main(void)
{
	static struct control_team team = { .id = "team", .quota.sandboxes = 1 };
	static struct directory directory = { .teams = &team, .team_count = 1 };
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(a_kill_elsewhere_makes_room_for_the_create_that_follows_it,
				       set_up),
		cmocka_unit_test_setup(a_refusal_waits_only_for_figures_that_may_be_old, set_up),
		cmocka_unit_test_setup(only_so_many_calls_wait_for_newer_figures, set_up),
	};

	directory_install(&directory);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
