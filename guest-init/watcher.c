/*
 * watcher.c - a thread for each watch. A polled watcher lives on its thread's stack, and the loop
 * reaches it through a list, under a lock that is never held across a blocking call.
 */
#include "watcher.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/random.h>

#include "changes.h"

#define ALL_BACKLOGS_MAX (8 * MIB)

struct watcher {
	struct link link;
	char id[20];
	int stop_fd;
	struct buf backlog;
	bool failed;
	struct error failure; /* told once the backlog has been */
};

static struct {
	pthread_mutex_t lock;
	struct link all;
	size_t count, backlogs_len;
} polled = { .lock = PTHREAD_MUTEX_INITIALIZER, .all = { &polled.all, &polled.all } };

static int open_changes(struct worker *worker, struct changes *changes, struct error *err)
{
	changes->root = worker->path;
	changes->flags = reader_u8(&worker->request.payload);
	return request_check(&worker->request, err) < 0 ? -1 : changes_open(changes, err);
}

/* Collects changes until `stop_fd` is readable. */
static int follow(struct changes *changes, int stop_fd, struct error *err)
{
	struct pollfd fds[] = { { stop_fd, POLLIN, 0 }, { changes->fd, POLLIN, 0 } };

	for (;;) {
		if (poll(fds, ARRAY_LEN(fds), -1) < 0 && errno != EINTR)
			return fail_errno(err, "wait for changes");
		if (fds[0].revents)
			return 0;
		if (changes_collect(changes, err) < 0)
			return -1;
	}
}

static int send_change(void *context, const struct buf *frame, struct error *err)
{
	struct worker *worker = context;

	buf_add(&worker->out, frame->data, frame->len);
	return worker_flush(worker, err);
}

int watcher_stream(struct worker *worker, struct error *err)
{
	AUTO_CHANGES struct changes changes = { .fd = -1, .emit = send_change, .context = worker };

	if (open_changes(worker, &changes, err) < 0)
		return -1;
	frame_add(&worker->out, FRAME_OK, NULL, 0);
	return worker_flush(worker, err) < 0 ? -1 : follow(&changes, worker->stream.fd, err);
}

static int keep_change(void *context, const struct buf *frame, struct error *err)
{
	struct watcher *watcher = context;
	bool fits;

	pthread_mutex_lock(&polled.lock);
	fits = watcher->backlog.len < WATCHER_BACKLOG_MAX && polled.backlogs_len < ALL_BACKLOGS_MAX;
	if (fits) {
		buf_add(&watcher->backlog, frame->data, frame->len);
		polled.backlogs_len += frame->len;
	}
	pthread_mutex_unlock(&polled.lock);
	return fits ? 0 : fail(err, ERR_EXHAUSTED, "the watcher was polled too rarely and stopped");
}

static int enlist(struct watcher *watcher, struct error *err)
{
	uint64_t number;
	bool fits;

	watcher->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (watcher->stop_fd < 0 || getrandom(&number, sizeof(number), 0) != sizeof(number))
		return fail_errno(err, "make a watcher");
	snprintf(watcher->id, sizeof(watcher->id), "w%016lx", number);
	pthread_mutex_lock(&polled.lock);
	fits = polled.count < WATCHERS_MAX;
	if (fits) {
		list_append(&polled.all, &watcher->link);
		polled.count++;
	}
	pthread_mutex_unlock(&polled.lock);
	return fits ? 0 : fail(err, ERR_EXHAUSTED, "the sandbox has %d watchers", WATCHERS_MAX);
}

/* With the lock held. */
static void delist(struct watcher *watcher)
{
	polled.count -= !list_empty(&watcher->link);
	list_remove(&watcher->link);
}

static void close_watcher(struct watcher *watcher)
{
	pthread_mutex_lock(&polled.lock);
	delist(watcher);
	polled.backlogs_len -= watcher->backlog.len;
	pthread_mutex_unlock(&polled.lock);
	buf_free(&watcher->backlog);
	drop_fd(&watcher->stop_fd);
}

/* 0 once it has been told to stop. */
static int collect(struct worker *worker, struct watcher *watcher, struct error *err)
{
	AUTO_CHANGES struct changes changes = { .fd = -1, .emit = keep_change, .context = watcher };
	size_t begun;

	if (open_changes(worker, &changes, err) < 0 || enlist(watcher, err) < 0)
		return -1;
	begun = frame_begin(&worker->out, FRAME_WATCHER);
	buf_text(&worker->out, watcher->id);
	frame_end(&worker->out, begun);
	if (worker_hang_up(worker, err) < 0)
		return 0; /* nobody has the id */
	return follow(&changes, watcher->stop_fd, err);
}

int watcher_collect(struct worker *worker, struct error *err)
{
	struct watcher watcher = { .stop_fd = -1 };
	int result;

	list_init(&watcher.link);
	result = collect(worker, &watcher, err);
	if (result < 0 && worker->stream.fd < 0) {
		eventfd_t ignored;

		pthread_mutex_lock(&polled.lock);
		watcher.failure = *err;
		watcher.failed = true;
		pthread_mutex_unlock(&polled.lock);
		eventfd_read(watcher.stop_fd, &ignored);
	}
	close_watcher(&watcher);
	return result;
}

/* Acts on the watcher that the request names, with the lock held. */
static int serve(struct call *call, struct frame *request, struct error *err,
		 void (*act)(struct watcher *, struct buf *reply))
{
	const char *id = reader_text(&request->payload);
	AUTO_BUF struct buf reply = { 0 };

	if (request_check(request, err) < 0)
		return CALL_FAILED;
	pthread_mutex_lock(&polled.lock);
	LIST_EACH(watcher, &polled.all, struct watcher, link)
		if (strcmp(watcher->id, id) == 0)
			act(watcher, &reply);
	pthread_mutex_unlock(&polled.lock);
	if (!reply.len)
		return fail(err, ERR_NOT_FOUND, "watcher with id '%s' not found", id);
	call_finish(call, &reply);
	return CALL_NEXT;
}

static void take_backlog(struct watcher *watcher, struct buf *reply)
{
	if (watcher->failed && !watcher->backlog.len) {
		frame_add_error(reply, &watcher->failure);
		return;
	}
	polled.backlogs_len -= watcher->backlog.len;
	*reply = watcher->backlog;
	watcher->backlog = (struct buf){ 0 };
	frame_add(reply, FRAME_END, NULL, 0);
}

static void stop(struct watcher *watcher, struct buf *reply)
{
	delist(watcher);
	eventfd_write(watcher->stop_fd, 1);
	frame_add(reply, FRAME_OK, NULL, 0);
}

int watcher_poll(struct call *call, struct frame *request, struct error *err)
{
	return serve(call, request, err, take_backlog);
}

int watcher_remove(struct call *call, struct frame *request, struct error *err)
{
	return serve(call, request, err, stop);
}
