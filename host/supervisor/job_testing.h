/*
 * job_testing.h - a stand-in for job.c: no job ends until the test ends it.
 */
#pragma once

#include "lib/test.h"

#include "job.h"

static struct link jobs = { &jobs, &jobs };

int job_setup(UNUSED struct error *failure)
{
	return 0;
}

void job_start_for(const char *team, struct job *job, int (*work)(struct job *, struct error *),
		   void (*done)(struct job *, const struct error *))
{
	*job = (struct job){ .work = work, .done = done, .team = team };
	list_append(&jobs, &job->link);
}

void job_start(struct job *job, int (*work)(struct job *, struct error *),
	       void (*done)(struct job *, const struct error *))
{
	job_start_for(NULL, job, work, done);
}

void job_start_now(struct job *job, int (*work)(struct job *, struct error *),
		   void (*done)(struct job *, const struct error *))
{
	job_start(job, work, done);
}

bool job_begin_wait(void)
{
	return false;
}

void job_end_wait(UNUSED const bool *is_outermost)
{
}

bool job_then(UNUSED void (*then)(void))
{
	return false;
}

/* Those that are in progress for a team, or with NULL for anyone. */
static inline size_t jobs_of(const char *team)
{
	size_t count = 0;

	LIST_EACH(job, &jobs, struct job, link)
		count += !team || (job->team && strcmp(job->team, team) == 0);
	return count;
}

/* The oldest ends with none of its work done. `failure` may be NULL. */
static inline void job_skip(const struct error *failure)
{
	struct job *job = LIST_FIRST(&jobs, struct job, link);

	assert_non_null(job);
	list_remove(&job->link);
	job->done(job, failure);
}

/* The oldest does its work, on this thread. */
static inline void job_finish(void)
{
	struct job *job = LIST_FIRST(&jobs, struct job, link);

	assert_non_null(job);
	job_skip(job->work(job, &job->error) < 0 ? &job->error : NULL);
}
