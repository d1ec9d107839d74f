#include "lib/test.h"

#include <ftw.h>
#include <stdio.h>

#include "flow_log.h"

#define TEST(name) static void name(UNUSED void **state)

static char dir[] = "/tmp/redoubt-test-XXXXXX";

static struct page {
	uint64_t first, last, count;
} page;

static int set_up(UNUSED void **state)
{
	return flow_log_setup(mkdtemp(dir), &err);
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
			UNUSED struct FTW *walk)
{
	return remove(path);
}

static int tear_down(UNUSED void **state)
{
	return nftw(dir, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static void visit(const struct control_flow *flow, UNUSED void *context)
{
	assert_true(flow->number > page.last);
	assert_int_equal(flow->count, flow->number);
	page = (struct page){ page.count ? page.first : flow->number, flow->number,
			      page.count + 1 };
}

static int read_page(const char *team, const char *id, uint64_t after, uint32_t limit)
{
	page = (struct page){ 0 };
	return flow_log_read(team, id, after, limit, visit, NULL);
}

/* Each record holds the number that it should get. */
static struct flow_log write_log(const char *id, uint32_t first, uint32_t last)
{
	struct flow_log log = flow_log_of("team", id);

	for (uint32_t number = first; number <= last; number++)
		flow_log_add(&log, &(struct control_flow){ .count = number });
	return log;
}

static void write_and_retire(const char *id, uint32_t first, uint32_t last)
{
	struct flow_log log = write_log(id, first, last);

	flow_log_retire(&log);
}

TEST(the_newest_records_are_read_in_pages)
{
	write_and_retire("ring", 1, FLOWS_KEPT + 10);
	assert_int_equal(read_page("team", "ring", 0, UINT32_MAX), 0);
	assert_int_equal(page.first, 11);
	assert_int_equal(page.count, FLOWS_KEPT);
	assert_int_equal(read_page("team", "ring", 100, 5), 1);
	assert_int_equal(page.last, 105);
	assert_int_equal(read_page("team", "ring", FLOWS_KEPT + 5, 5), 0);
	assert_int_equal(read_page("team", "ring", UINT64_MAX, 5), 0);
	assert_int_equal(page.count, 0);
}

TEST(a_log_is_only_its_teams_and_goes_on_where_it_stopped)
{
	write_and_retire("paused", 1, 2);
	write_and_retire("paused", 3, 4);
	assert_int_equal(read_page("team", "paused", 0, 10), 0);
	assert_int_equal(page.count, 4);
	assert_int_equal(read_page("other", "paused", 0, 10), -1);
	assert_int_equal(read_page("", "/team.paused", 0, 10), -1);
}

TEST(only_the_oldest_logs_of_stopped_sandboxes_are_deleted)
{
	struct flow_log resumed = flow_log_of("team", "resumed");

	write_and_retire("old", 1, 1);
	write_and_retire("resumed", 1, 1);
	flow_log_keep(&resumed);
	for (int i = 0; i < 2000; i++) {
		AUTO_FREE char *id = xasprintf("n%d", i);

		write_and_retire(id, 1, 1);
	}
	assert_int_equal(read_page("team", "old", 0, 1), -1);
	assert_int_equal(read_page("team", "n1999", 0, 1), 0);
	assert_int_equal(read_page("team", "resumed", 0, 1), 0);
	flow_log_retire(&resumed);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_newest_records_are_read_in_pages),
		cmocka_unit_test(a_log_is_only_its_teams_and_goes_on_where_it_stopped),
		cmocka_unit_test(only_the_oldest_logs_of_stopped_sandboxes_are_deleted),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
