/*
 * progress.c - a thread redraws the line, so that it moves while the caller waits for a server.
 * Runs in: redoubt.
 */
#include "progress.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

#include "lib/clock.h"
#include "text.h"

#define QUIET_MS 500
#define REDRAW_US 200000
#define BAR_WIDTH 20

static struct {
	pthread_mutex_t lock;
	char *label; /* NULL while there is no work */
	uint64_t total, done, began_ms;
	enum progress_unit unit;
	bool has_thread, is_drawn;
} progress = { .lock = PTHREAD_MUTEX_INITIALIZER };

static void describe(struct buf *line)
{
	const uint64_t done = progress.total ? MIN(progress.done, progress.total) : progress.done;

	buf_printf(line, "%s", progress.label);
	if (progress.total) {
		const double share = (double)done / (double)progress.total;

		buf_printf(line, " [%-*.*s] %3.0f%%", BAR_WIDTH, (int)(share * BAR_WIDTH),
			   "####################", share * 100);
	}
	if (done && progress.unit == PROGRESS_BYTES)
		buf_printf(line, " %.1f MiB", (double)done / MIB);
	else if (done)
		buf_printf(line, " %llu", (unsigned long long)done);
	buf_printf(line, " %llus", (clock_mono_ms() - progress.began_ms) / 1000ULL);
}

/* A line that wrapped could not be erased, so it loses its start. */
static void draw(void)
{
	AUTO_BUF struct buf line = { 0 };
	struct winsize size = { 0 };

	describe(&line);
	if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 1)
		while (line.len >= size.ws_col || (line.data[0] & 0xc0) == 0x80)
			buf_consume(&line, 1);
	fprintf(stderr, "\r%.*s\033[K", (int)line.len, line.data);
	progress.is_drawn = true;
}

static void *keep_drawing(UNUSED void *unused)
{
	for (;;) {
		usleep(REDRAW_US);
		pthread_mutex_lock(&progress.lock);
		if (progress.label && clock_mono_ms() - progress.began_ms >= QUIET_MS)
			draw();
		pthread_mutex_unlock(&progress.lock);
	}
	return NULL;
}

/* It takes no signals: a session waits for those on a thread of its own. */
static bool start_thread(void)
{
	sigset_t all, before;
	pthread_t thread;
	bool started;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	started = pthread_create(&thread, NULL, keep_drawing, NULL) == 0;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (started)
		pthread_detach(thread);
	return started;
}

void progress_begin(const char *label, uint64_t total, enum progress_unit unit)
{
	const char *term = getenv("TERM");

	if (tcgetpgrp(STDERR_FILENO) != getpgrp() || (term && strcmp(term, "dumb") == 0))
		return;
	pthread_mutex_lock(&progress.lock);
	free(progress.label);
	progress.label = text_printable(label, NULL);
	progress.total = total;
	progress.done = 0;
	progress.unit = unit;
	progress.began_ms = clock_mono_ms();
	progress.has_thread = progress.has_thread || start_thread();
	pthread_mutex_unlock(&progress.lock);
}

bool progress_offer(const char *label, uint64_t total, enum progress_unit unit)
{
	bool is_free;

	pthread_mutex_lock(&progress.lock);
	is_free = !progress.label;
	pthread_mutex_unlock(&progress.lock);
	if (is_free)
		progress_begin(label, total, unit);
	return is_free;
}

void progress_add(uint64_t amount)
{
	pthread_mutex_lock(&progress.lock);
	progress.done += amount;
	pthread_mutex_unlock(&progress.lock);
}

void progress_end(void)
{
	pthread_mutex_lock(&progress.lock);
	if (progress.is_drawn)
		fputs("\r\033[K", stderr);
	free(progress.label);
	progress.label = NULL;
	progress.is_drawn = false;
	pthread_mutex_unlock(&progress.lock);
}
