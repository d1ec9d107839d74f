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
	struct link link;
	void (*then)(void);
	int result;
	struct error error;
};

int job_setup(struct error *err);
void job_start(struct job *job, int (*work)(struct job *, struct error *),
	       void (*done)(struct job *, const struct error *));
/* For one that a guest or a client can drag out: teams have only a share of the threads. */
void job_start_for(const char *team, struct job *job, int (*work)(struct job *, struct error *),
		   void (*done)(struct job *, const struct error *));
/* For `work`: has the loop call `then` after done(). False outside a job, or if it has one already.
 */
bool job_then(void (*then)(void));
