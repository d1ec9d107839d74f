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

static int hang_on_another(struct job *job, struct error *cause)
{
	JOB_WAITS;

	return hang(job, cause);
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

	done_count = 0;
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

static void release(unsigned count)
{
	const unsigned goal = done_count + count;

	while (count--)
		sem_post(&permits);
	await_done(goal);
}

static void jobs_that_wait_for_another_machine_stand_aside_up_to_a_limit(UNUSED void **state)
{
	static struct job far[TEAM_THREADS_MAX * ASIDE_FACTOR], near;

	done_count = 0;
	for (size_t i = 1; i < ARRAY_LEN(far); i++)
		job_start_for("a", &far[i], hang_on_another, count_done);
	job_start_for("a", &near, hurry, count_done);
	await_done(1);
	job_start_for("a", far, hang_on_another, count_done);
	while (!far->waits_since_ms || clock_mono_ms() <= far->waits_since_ms + ASIDE_AFTER_MS)
		loop_turn(1);
	assert_false(has_room_for(&near));
	release(ARRAY_LEN(far));
}

static void an_urgent_job_runs_when_every_thread_is_taken(UNUSED void **state)
{
	static struct job stuck[THREADS_MAX + 1], urgent;

	done_count = 0;
	for (size_t i = 0; i < ARRAY_LEN(stuck); i++)
		job_start(&stuck[i], hang, count_done);
	assert_false(list_empty(&waiting));
	job_start_now(&urgent, hurry, count_done);
	await_done(1);
	release(ARRAY_LEN(stuck));
}

static int set_up(UNUSED void **state)
{
	return loop_open(&err) < 0 || job_setup(&err) < 0 ? -1 : sem_init(&permits, 0, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stuck_teams_hold_up_neither_another_nor_the_appliance),
		cmocka_unit_test(jobs_that_wait_for_another_machine_stand_aside_up_to_a_limit),
		cmocka_unit_test(an_urgent_job_runs_when_every_thread_is_taken),
	};

	return cmocka_run_group_tests(tests, set_up, NULL);
}
