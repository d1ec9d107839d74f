/*
 * routing_test.c - what becomes of a call that other nodes refuse.
 */
#define call_fail played_fail
#define dispatch played_dispatch
#include "node/routing.c" /* NOLINT(bugprone-suspicious-include) */

#include "lib/test.h"

static const struct error full = { ERR_EXHAUSTED, "it is full" };
static size_t dispatched, failed;

void played_fail(UNUSED struct call *call, const struct error *failure)
{
	err = *failure;
	failed++;
}

void played_dispatch(UNUSED struct call *call)
{
	dispatched++;
}

static void no_more_than_four_nodes_are_asked(UNUSED void **state)
{
	struct call call = { .request.op = OP_SANDBOX_CREATE };

	for (char node[] = "1"; *node <= '4'; ++*node)
		routing_take_back(&call, node, &full, false);
	assert_int_equal(dispatched, 3);
	assert_int_equal(failed, 1);
	assert_string_equal(err.text, full.text);
}

/* One with no row would be about whichever node happened to get it. */
static void only_what_each_node_has_its_own_of_has_no_way(UNUSED void **state)
{
	static const bool is_own[OP_COUNT] = {
		[OP_NETWORK_TEAM_LOG] = true, [OP_AUDIT_READ] = true,	[OP_SYSLOG_GET] = true,
		[OP_SYSLOG_SET] = true,	      [OP_UPDATE_STAGE] = true, [OP_UPDATE_APPLY] = true,
		[OP_BACKUP] = true,	      [OP_RESTORE] = true,	[OP_CLUSTER_INIT] = true,
		[OP_CLUSTER_JOIN] = true,
	};

	for (size_t op = 0; op < OP_COUNT; op++)
		assert_int_equal(routes[op].way == OF_NODE && !routes[op].flags ? op : OP_COUNT,
				 is_own[op] ? op : OP_COUNT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_more_than_four_nodes_are_asked),
		cmocka_unit_test(only_what_each_node_has_its_own_of_has_no_way),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
