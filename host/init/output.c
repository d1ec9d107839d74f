/*
 * output.c - lines from pipes to the consoles and a bounded log.
 * Trusts: no byte of them. Only printable ASCII gets through, so no program drives a terminal.
 */
#include "output.h"

#include <stdio.h>
#include <time.h>

#include "console.h"
#include "lib/file.h"

static struct {
	int dir_fd, fd;
	size_t size;
} journal = { .dir_fd = -1, .fd = -1 };

static void start_log_file(void)
{
	drop_fd(&journal.fd);
	renameat(journal.dir_fd, OUTPUT_LOG, journal.dir_fd, OUTPUT_LOG_OLD);
	journal.fd = openat(journal.dir_fd, OUTPUT_LOG,
			    O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600);
	journal.size = 0;
}

int output_open_log(const char *dir, struct error *err)
{
	drop_fd(&journal.dir_fd);
	journal.dir_fd = dir_ensure(AT_FDCWD, dir, err);
	if (journal.dir_fd < 0)
		return -1;
	start_log_file();
	return journal.fd < 0 ? fail_errno(err, "open " OUTPUT_LOG) : 0;
}

static void store(const char *line, size_t len)
{
	AUTO_BUF struct buf entry = { 0 };
	time_t now = time(NULL);
	struct tm utc = { 0 };
	char stamp[32];

	gmtime_r(&now, &utc);
	buf_add(&entry, stamp, strftime(stamp, sizeof(stamp), "%FT%TZ ", &utc));
	buf_add(&entry, line, len);
	if (journal.size + entry.len > OUTPUT_LOG_MAX)
		start_log_file();
	journal.size += entry.len;
	fd_write(journal.fd, entry.data, entry.len);
}

static void end_line(struct output *output)
{
	output->line[output->len++] = '\n';
	console_write(output->line, output->len);
	if (output->kind == OUTPUT_LOGGED)
		store(output->line, output->len);
	output->len = 0;
}

static void on_readable(struct watch *watch, UNUSED uint32_t events)
{
	struct output *output = CONTAINER_OF(watch, struct output, watch);
	char bytes[4 * KIB];
	ssize_t len = read(watch->fd, bytes, sizeof(bytes));

	for (ssize_t i = 0; i < len; i++) {
		bool printable = bytes[i] >= ' ' && bytes[i] <= '~';

		if (bytes[i] == '\n' || output->len == OUTPUT_LINE_MAX)
			end_line(output);
		if (bytes[i] != '\n')
			output->line[output->len++] = printable ? bytes[i] : '?';
	}
}

int output_open(struct output *output, enum output_kind kind, struct error *err)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail_errno(err, "make a pipe");
	*output = (struct output){ .fd = ends[1], .kind = kind };
	if (watch_start(&output->watch, ends[0], EPOLLIN, on_readable, err) == 0)
		return 0;
	close(ends[0]);
	drop_fd(&output->fd);
	return -1;
}

void output_close(struct output *output)
{
	watch_close(&output->watch);
	drop_fd(&output->fd);
}
