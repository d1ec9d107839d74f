/*
 * jobs.c - the unit tests' stand-in for job.c, for several files to share.
 */
#include "jobs.h"

#include "job_testing.h"

struct job *jobs_oldest(void)
{
	return LIST_FIRST(&jobs, struct job, link);
}

void jobs_skip(const struct error *failure)
{
	job_skip(failure);
}

void jobs_finish(void)
{
	job_finish();
}
