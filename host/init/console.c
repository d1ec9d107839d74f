/*
 * console.c - a bounded queue in front of each console.
 */
#include "console.h"

#include <errno.h>
#include <string.h>
#include <termios.h>

#include "lib/file.h"
#include "lib/loop.h"

#define CONSOLES_MAX 8

static struct console {
	char path[64];
	struct watch watch;
	struct buf backlog;
} consoles[CONSOLES_MAX];
static size_t console_count;

static void on_ready(struct watch *watch, uint32_t events)
{
	struct console *console = CONTAINER_OF(watch, struct console, watch);
	ssize_t len = write(watch->fd, console->backlog.data, console->backlog.len);

	/* The end of a shell on the same terminal hangs it up; the next write opens it again. */
	if ((events & (EPOLLHUP | EPOLLERR)) || (len < 0 && errno != EAGAIN)) {
		watch_close(watch);
		return;
	}
	buf_consume(&console->backlog, (size_t)MAX(len, 0));
	watch_set(watch, console->backlog.len ? EPOLLOUT : 0);
}

static void attach(struct console *console)
{
	AUTO_FD int fd = open(console->path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct error err;

	if (fd >= 0 && watch_start(&console->watch, fd, 0, on_ready, &err) == 0)
		take_fd(&fd);
}

void console_add(const char *path)
{
	if (console_count < CONSOLES_MAX && TEXT_COPY(consoles[console_count].path, path))
		console_count++;
}

const char *console_path(size_t index)
{
	return index < console_count ? consoles[index].path : NULL;
}

void console_write(const char *text, size_t len)
{
	for (struct console *console = consoles; console < consoles + console_count; console++) {
		if (!watch_active(&console->watch))
			attach(console);
		if (console->backlog.len + len <= CONSOLE_BACKLOG_MAX)
			buf_add(&console->backlog, text, len);
		watch_set(&console->watch, EPOLLOUT);
	}
}

bool console_idle(void)
{
	for (size_t i = 0; i < console_count; i++)
		if (watch_active(&consoles[i].watch) && consoles[i].backlog.len)
			return false;
	return true;
}

void console_close(void)
{
	for (; console_count; console_count--) {
		struct console *console = &consoles[console_count - 1];

		if (watch_active(&console->watch) && !console->backlog.len)
			tcdrain(console->watch.fd);
		watch_close(&console->watch);
		buf_free(&console->backlog);
	}
}
