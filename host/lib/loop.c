/*
 * loop.c - epoll dispatch, and a binary heap of timers.
 */
#include "lib/loop.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include "lib/clock.h"
#include "lib/log.h"

#define BATCH_MAX 64

static _Thread_local struct {
	int epoll_fd;
	bool quit;
	struct epoll_event batch[BATCH_MAX];
	int batch_len;
	struct timer **heap; /* slot 0 is unused */
	size_t heap_len, heap_capacity;
} loop;

int loop_open(struct error *err)
{
	loop.epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	return loop.epoll_fd < 0 ? fail_errno(err, "create an event loop") : 0;
}

void loop_close(void)
{
	close(loop.epoll_fd);
	free(loop.heap);
	memset(&loop, 0, sizeof(loop));
}

int watch_start(struct watch *watch, int fd, uint32_t events,
		void (*ready)(struct watch *, uint32_t), struct error *err)
{
	struct epoll_event event = { .events = events, .data.ptr = watch };

	if (epoll_ctl(loop.epoll_fd, EPOLL_CTL_ADD, fd, &event) < 0)
		return fail_errno(err, "watch a descriptor");
	*watch = (struct watch){ .fd = fd, .events = events, .ready = ready };
	return 0;
}

void watch_set(struct watch *watch, uint32_t events)
{
	struct epoll_event event = { .events = events, .data.ptr = watch };

	if (!watch_active(watch) || events == watch->events)
		return;
	if (epoll_ctl(loop.epoll_fd, EPOLL_CTL_MOD, watch->fd, &event) < 0)
		log_fatal("change a watch: %s", strerror(errno));
	watch->events = events;
}

void watch_stop(struct watch *watch)
{
	if (!watch_active(watch))
		return;
	epoll_ctl(loop.epoll_fd, EPOLL_CTL_DEL, watch->fd, NULL);
	watch->ready = NULL;
	for (int i = 0; i < loop.batch_len; i++)
		if (loop.batch[i].data.ptr == watch)
			loop.batch[i].data.ptr = NULL;
}

void watch_close(struct watch *watch)
{
	if (!watch_active(watch))
		return;
	watch_stop(watch);
	drop_fd(&watch->fd);
}

static void heap_put(struct timer *timer, size_t position)
{
	loop.heap[position] = timer;
	timer->position = position;
}

/* Places `timer`, starting from the vacant `position`. */
static void heap_settle(struct timer *timer, size_t position)
{
	for (; position > 1 && loop.heap[position / 2]->due_ms > timer->due_ms; position /= 2)
		heap_put(loop.heap[position / 2], position);
	for (size_t child = position * 2; child <= loop.heap_len; child = position * 2) {
		if (child < loop.heap_len &&
		    loop.heap[child + 1]->due_ms < loop.heap[child]->due_ms)
			child++;
		if (loop.heap[child]->due_ms >= timer->due_ms)
			break;
		heap_put(loop.heap[child], position);
		position = child;
	}
	heap_put(timer, position);
}

void timer_start(struct timer *timer, uint64_t delay_ms, void (*fire)(struct timer *))
{
	timer_stop(timer);
	timer->due_ms = clock_mono_ms() + delay_ms;
	timer->fire = fire;
	if (loop.heap_len + 2 > loop.heap_capacity) {
		loop.heap_capacity = 2 * loop.heap_capacity + 16;
		loop.heap = xreallocarray(loop.heap, loop.heap_capacity, sizeof(void *));
	}
	heap_settle(timer, ++loop.heap_len);
}

void timer_stop(struct timer *timer)
{
	struct timer *last;

	if (!timer_active(timer))
		return;
	last = loop.heap[loop.heap_len--];
	if (last != timer)
		heap_settle(last, timer->position);
	timer->position = 0;
}

static int time_to_wait(int limit_ms)
{
	uint64_t now, left;

	if (!loop.heap_len)
		return limit_ms;
	now = clock_mono_ms();
	left = loop.heap[1]->due_ms > now ? loop.heap[1]->due_ms - now : 0;
	return (int)MIN(left, (uint64_t)(limit_ms < 0 ? INT_MAX : limit_ms));
}

static void fire_timers(void)
{
	uint64_t now = loop.heap_len ? clock_mono_ms() : 0;

	/* The budget keeps a timer that restarts itself with no delay from starving the watches. */
	for (size_t budget = loop.heap_len; budget && loop.heap_len; budget--) {
		struct timer *timer = loop.heap[1];

		if (timer->due_ms > now)
			return;
		timer_stop(timer);
		timer->fire(timer);
	}
}

void loop_turn(int timeout_ms)
{
	int count =
		epoll_pwait(loop.epoll_fd, loop.batch, BATCH_MAX, time_to_wait(timeout_ms), NULL);

	if (count < 0 && errno != EINTR)
		log_fatal("wait for events: %s", strerror(errno));
	loop.batch_len = MAX(count, 0);
	for (int i = 0; i < loop.batch_len; i++) {
		struct watch *watch = loop.batch[i].data.ptr;

		if (watch)
			watch->ready(watch, loop.batch[i].events);
	}
	loop.batch_len = 0;
	fire_timers();
}

void loop_run(void)
{
	while (!loop.quit)
		loop_turn(-1);
	loop.quit = false;
}

void loop_quit(void)
{
	loop.quit = true;
}
