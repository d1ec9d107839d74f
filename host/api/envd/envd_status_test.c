#include "guest_testing.h"

static void metrics_are_the_last_sample(UNUSED void **state)
{
	client_request("GET", "/metrics", TO_ENVD, "");
	guest_expect_call(FRAME_METRICS, "");
	guest_send(FRAME_SAMPLE, "qiiqqqqq", 1000L, 1, 1, 1L, 1L, 1L, 1L, 1L);
	guest_send(FRAME_SAMPLE, "qiiqqqqq", 2000L, 2, 150, MIB, 2 * MIB, 3L, 4L, 5L);
	guest_send(FRAME_END, "");
	assert_reply(200, "{'ts':2,'cpu_count':2,'cpu_used_pct':1.5,'mem_used':1048576,"
			  "'mem_total':2097152,'mem_used_mib':1,'mem_total_mib':2,'mem_cache':3,"
			  "'disk_used':4,'disk_total':5}");
	client_request("GET", "/metrics", TO_ENVD, "");
	assert_true(guest_is_called());
	guest_send(FRAME_END, "");
	assert_refused(500, "unexpected");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		world_test(metrics_are_the_last_sample),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
