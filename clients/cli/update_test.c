/*
 * update_test.c - what an administrator is told before an update.
 */
#include "lib/test.h"

#include <string.h>

#include "update.h"

static void expect_review(const char *json, const char *nodes, const char *said, const char *unsaid)
{
	struct given none = { 0 };
	const struct arguments args = { .given = &none };
	AUTO_JSON json_t *staged = json_loads(json, 0, NULL);
	AUTO_JSON json_t *cluster = nodes ? json_loads(nodes, 0, NULL) : NULL;
	AUTO_FREE char *text = NULL;
	FILE *real = stderr;
	size_t len;
	int result;

	if (cluster)
		update_cover_cluster(staged, cluster);
	stderr = open_memstream(&text, &len);
	result = update_review(&args, staged, &err);
	fclose(stderr);
	stderr = real;
	assert_int_equal(result, 0);
	assert_non_null(strstr(text, said));
	assert_null(strstr(text, unsaid));
}

static void sandboxes_are_said_to_end_only_where_no_drain_comes_first(UNUSED void **state)
{
	expect_review("{\"sandboxesToEnd\": 3}", NULL, "3 will be ENDED", "moved");
	expect_review("{\"sandboxesToEnd\": 3}", "[]", "moved", "ENDED");
}

static void a_clusters_report_counts_the_paused_sandboxes_of_every_node(UNUSED void **state)
{
	expect_review("{\"pausedSandboxes\": 2, \"snapshots\": 4}",
		      "[{\"sandboxes\": {\"paused\": 2}}, {\"sandboxes\": {\"paused\": 5}}]",
		      "7 paused sandboxes and 4 snapshots", "2 paused");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sandboxes_are_said_to_end_only_where_no_drain_comes_first),
		cmocka_unit_test(a_clusters_report_counts_the_paused_sandboxes_of_every_node),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
