/*
 * loop.h - a thin epoll loop with timers, one per thread.
 * System calls: epoll_create1, epoll_ctl, epoll_pwait, clock_gettime.
 *
 * Watches and timers are embedded in their owners, which callbacks find with CONTAINER_OF. Zeroed
 * ones are idle. Any callback may stop and free any watch or timer: a stopped one never fires.
 */
#pragma once

#include <sys/epoll.h>

#include "lib/error.h"

struct watch {
	int fd;
	uint32_t events;
	void (*ready)(struct watch *watch, uint32_t events); /* NULL when idle */
};

struct timer {
	uint64_t due_ms;
	size_t position; /* in the heap, from 1; 0 when idle */
	void (*fire)(struct timer *timer);
};

int loop_open(struct error *err);
void loop_close(void);
/* Waits for events, at most `timeout_ms` (-1: no limit), and handles one batch. */
void loop_turn(int timeout_ms);
/* Turns until loop_quit(). */
void loop_run(void);
void loop_quit(void);

/* Level-triggered. As with epoll, EPOLLHUP and EPOLLERR are reported even if not asked for. */
int watch_start(struct watch *watch, int fd, uint32_t events,
		void (*ready)(struct watch *, uint32_t), struct error *err);
/* Costs nothing if `events` is unchanged. */
void watch_set(struct watch *watch, uint32_t events);
/* Both do nothing to an idle watch. watch_close() also closes the fd. */
void watch_stop(struct watch *watch);
void watch_close(struct watch *watch);

static inline bool watch_active(const struct watch *watch)
{
	return watch->ready != NULL;
}

/* Fires once. Starting a running timer moves it. */
void timer_start(struct timer *timer, uint64_t delay_ms, void (*fire)(struct timer *));
void timer_stop(struct timer *timer);

static inline bool timer_active(const struct timer *timer)
{
	return timer->position != 0;
}
