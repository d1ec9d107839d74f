/*
 * progress.h - one line on standard error that shows long work going on. It appears only on a
 * terminal, and only once the work has taken half a second. One at a time, from any thread.
 */
#pragma once

#include "lib/base.h"

enum progress_unit { PROGRESS_BYTES, PROGRESS_ITEMS };

/* A `total` of 0 is unknown: the line then has the count, if any, and the time so far. */
void progress_begin(const char *label, uint64_t total, enum progress_unit unit);
/* As progress_begin(), unless a caller shows the work already. Gives whether to end it. */
bool progress_offer(const char *label, uint64_t total, enum progress_unit unit);
/* Does nothing outside progress_begin() and progress_end(). Uploads and downloads call it. */
void progress_add(uint64_t amount);
/* Erases the line. Call it before printing anything. It may be called twice. */
void progress_end(void);

static inline void progress_end_offered(const bool *offered)
{
	if (*offered)
		progress_end();
}

/* For the result of progress_offer(). */
#define AUTO_PROGRESS UNUSED __attribute__((cleanup(progress_end_offered)))
