/*
 * job.h - work that may block, kept off the event loop.
 */
#pragma once

#include "lib/error.h"
#include "lib/list.h"

/* Embedded in its owner, whose other fields the loop leaves alone until done() is called. */
struct job {
	int (*work)(struct job *, struct error *); /* on a thread of its own */
	void (*done)(struct job *, const struct error *failure); /* on the loop; NULL: it worked */

	const char *team; /* NULL for the appliance's own */
	bool is_urgent;
	struct link link;
	void (*then)(void);
	_Atomic uint64_t waits_since_ms;
	int result;
	struct error error;
};

int job_setup(struct error *err);
void job_start(struct job *job, int (*work)(struct job *, struct error *),
	       void (*done)(struct job *, const struct error *));
/* For one that a guest or a client can drag out: teams have only a share of the threads. */
void job_start_for(const char *team, struct job *job, int (*work)(struct job *, struct error *),
		   void (*done)(struct job *, const struct error *));
/* It waits for no thread. For the few that others wait for, each of which is one at a time. */
void job_start_now(struct job *job, int (*work)(struct job *, struct error *),
		   void (*done)(struct job *, const struct error *));

/* For `work`: has the loop call `then` after done(). False outside a job, or if it has one. */
bool job_then(void (*then)(void));

/*
 * For `work`: to the end of the block it may wait for another machine. If that drags on, it stands
 * aside, and jobs that need only this machine have its share of the threads meanwhile.
 */
#define JOB_WAITS \
	__attribute__((cleanup(job_end_wait), unused)) const bool job_waits = job_begin_wait()
bool job_begin_wait(void);
void job_end_wait(const bool *is_outermost);
