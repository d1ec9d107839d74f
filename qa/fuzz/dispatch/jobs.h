/*
 * jobs.h - the supervisor's jobs, with no threads: none ends until the target ends it.
 */
#pragma once

#include "job.h"

/* NULL if there is none. */
struct job *jobs_oldest(void);
/* It ends with none of its work done. `failure` may be NULL. */
void jobs_skip(const struct error *failure);
/* It does its work, on this thread. */
void jobs_finish(void);
