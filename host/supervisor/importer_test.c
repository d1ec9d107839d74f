/*
 * importer_test.c - an import's time, with an importer that reports once a minute; and its result.
 */
#include <poll.h>

static int pass_a_minute(struct pollfd *waits, nfds_t count, int timeout_ms);

#define poll pass_a_minute
#define capacity_measure measure_nothing
#define capacity_check_disk find_room
#include "importer.c" /* NOLINT(bugprone-suspicious-include) */
#undef poll

#include "lib/test.h"
#include "lib/test_clock.h"

static struct importer_report report;
static uint64_t work_per_minute, minutes;
static int mouth;

int measure_nothing(UNUSED struct capacity *capacity, UNUSED struct error *failure)
{
	return 0;
}

int find_room(UNUSED const struct capacity *capacity, UNUSED struct error *failure)
{
	return 0;
}

static int pass_a_minute(struct pollfd *waits, nfds_t count, UNUSED int timeout_ms)
{
	assert_in_range(++minutes, 0, 24 * 60);
	clock_skip_ms(60000);
	report.progress.work += work_per_minute;
	assert_ok(message_send(mouth, &report, sizeof(report), NULL, 0, -1));
	return poll(waits, count, 0);
}

static int await(uint64_t work, bool is_pulled)
{
	struct importer importer = { .is_pulled = is_pulled,
				     .cancel = -1,
				     .lock = PTHREAD_MUTEX_INITIALIZER };
	struct run run = { &importer, .pidfd = -1 };
	AUTO_FD int file = test_file(0);
	int ends[2], result;

	assert_ok(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
	for (int n = 0; n < IMPORTER_FD_COUNT; n++)
		run.fds[n] = file;
	run.reports = ends[0];
	mouth = ends[1];
	report =
		(struct importer_report){ IMPORTER_PROGRESS, .progress.stage = IMPORTER_RECEIVING };
	work_per_minute = work;
	minutes = 0;
	result = await_result(&run, &err);
	close(ends[0]);
	close(ends[1]);
	return result;
}

static void an_import_that_crawls_or_never_ends_is_stopped(UNUSED void **state)
{
	assert_fails(await(KIB, false), ERR_DEADLINE, "less than 1 MiB in 120 seconds");
	assert_in_range(minutes, 2, 3);
	assert_fails(await(MIB, false), ERR_DEADLINE, "over the limit of 12 hours");
	assert_in_range(minutes, 719, 721);
	assert_fails(await(KIB, true), ERR_DEADLINE, "over the limit of 12 hours");
}

static void a_name_that_is_no_reference_is_refused_and_not_quoted(UNUSED void **state)
{
	struct importer importer = { .is_tree = true };
	struct importer_result result = { .names = { "docker.io/library/a:1", "b" } };

	assert_int_equal(take_result(&importer, &result, reader_of("", 0), &err), 1);
	TEXT_COPY(result.names[1], "\x1b[2J");
	assert_fails(take_result(&importer, &result, reader_of("", 0), &err), ERR_INTERNAL,
		     "malformed report");
	buf_free(&importer.config);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_import_that_crawls_or_never_ends_is_stopped),
		cmocka_unit_test(a_name_that_is_no_reference_is_refused_and_not_quoted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
