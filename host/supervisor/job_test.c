#include "job.c" /* NOLINT(bugprone-suspicious-include) */

#include <semaphore.h>

#include "lib/test.h"

#define TEAM_COUNT (TEAMS_THREADS_MAX / TEAM_THREADS_MAX + 1)
#define JOBS_PER_TEAM (TEAM_THREADS_MAX + 2)

static sem_t permits;
static unsigned done_count;

static int hang(UNUSED struct job *job, UNUSED struct error *cause)
{
	return sem_wait(&permits);
}

static int hurry(UNUSED struct job *job, UNUSED struct error *cause)
{
	return 0;
}

static void count_done(UNUSED struct job *job, const struct error *failure)
{
	assert_null(failure);
	done_count++;
}

static void await_done(unsigned count)
{
	for (int turns = 0; done_count < count; turns++) {
		assert_true(turns < 60000);
		loop_turn(1);
	}
}

static void stuck_teams_hold_up_neither_another_nor_the_appliance(UNUSED void **state)
{
	static struct job stuck[TEAM_COUNT][JOBS_PER_TEAM], other, own;
	static char names[TEAM_COUNT][2];

	assert_ok(loop_open(&err));
	assert_ok(job_setup(&err));
	sem_init(&permits, 0, 0);
	for (int team = 0; team < TEAM_COUNT; team++) {
		names[team][0] = (char)('a' + team);
		for (int i = 0; i < JOBS_PER_TEAM; i++)
			job_start_for(names[team], &stuck[team][i], hang, count_done);
		if (team == 0) {
			job_start_for("other", &other, hurry, count_done);
			await_done(1);
		}
	}
	assert_false(has_room_for(&other));
	job_start(&own, hurry, count_done);
	await_done(2);
	for (int i = 0; i < TEAM_COUNT * JOBS_PER_TEAM; i++)
		sem_post(&permits);
	await_done(2 + TEAM_COUNT * JOBS_PER_TEAM);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stuck_teams_hold_up_neither_another_nor_the_appliance),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
