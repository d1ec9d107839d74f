/*
 * flow_log.c - a log is the number of its newest record, then a ring of records.
 * Runs in: supervisor. A record that cannot be written leaves a gap in the numbers.
 */
#include "flow_log.h"

#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/clock.h"
#include "lib/file.h"
#include "lib/list.h"

#define RETIRED_MAX 1024
#define RETIRED_LEN_MAX (32 * MIB)

struct retired {
	struct link link;
	struct flow_log log;
	uint64_t len;
};

static int dir_fd;
static struct link retired = { &retired, &retired }; /* oldest first */
static size_t retired_count;
static uint64_t retired_len;

static uint64_t offset_of(uint64_t number)
{
	return sizeof(number) + (number - 1) % FLOWS_KEPT * sizeof(struct control_flow);
}

static void forget(struct retired *entry)
{
	retired_count--;
	retired_len -= entry->len;
	list_remove(&entry->link);
	free(entry);
}

static void remember(const char *name)
{
	struct retired *entry;
	struct stat status;

	if (fstatat(dir_fd, name, &status, 0) < 0 || !S_ISREG(status.st_mode))
		return;
	entry = xcalloc(1, sizeof(*entry));
	TEXT_COPY(entry->log.name, name);
	entry->len = (uint64_t)status.st_size;
	list_append(&retired, &entry->link);
	retired_count++;
	retired_len += entry->len;
}

int flow_log_setup(const char *path, struct error *err)
{
	DIR *dir;

	dir_fd = dir_ensure(AT_FDCWD, path, err);
	if (dir_fd < 0)
		return -1;
	dir = opendir(path);
	if (!dir)
		return fail_errno(err, "read %s", path);
	for (const struct dirent *entry; (entry = readdir(dir));)
		remember(entry->d_name);
	closedir(dir);
	return 0;
}

struct flow_log flow_log_of(const char *team, const char *id)
{
	struct flow_log log = { .fd = -1 };

	snprintf(log.name, sizeof(log.name), "%s.%s", team, id);
	return log;
}

static bool open_log(struct flow_log *log, int flags)
{
	log->fd = strchr(log->name, '/') ? -1 : openat(dir_fd, log->name, flags | O_CLOEXEC, 0600);
	if (log->fd >= 0 && !log->last && fd_read_at(log->fd, &log->last, sizeof(log->last), 0) < 0)
		log->last = 0;
	return log->fd >= 0;
}

static void take_up(struct flow_log *log, int flags)
{
	if (log->fd >= 0 || !open_log(log, flags))
		return;
	LIST_EACH(entry, &retired, struct retired, link)
		if (strcmp(entry->log.name, log->name) == 0)
			forget(entry);
}

void flow_log_keep(struct flow_log *log)
{
	take_up(log, O_RDWR);
}

void flow_log_add(struct flow_log *log, struct control_flow *flow)
{
	take_up(log, O_RDWR | O_CREAT);
	flow->number = ++log->last;
	flow->time_ms = clock_wall_ms();
	if (fd_write_at(log->fd, flow, sizeof(*flow), offset_of(log->last)) == 0)
		fd_write_at(log->fd, &log->last, sizeof(log->last), 0);
}

void flow_log_retire(struct flow_log *log)
{
	if (log->fd < 0)
		return;
	drop_fd(&log->fd);
	remember(log->name);
	LIST_EACH(oldest, &retired, struct retired, link) {
		if (retired_count <= RETIRED_MAX && retired_len <= RETIRED_LEN_MAX)
			break;
		unlinkat(dir_fd, oldest->log.name, 0);
		forget(oldest);
	}
}

int flow_log_read(const char *team, const char *id, uint64_t after, uint32_t limit,
		  void (*visit)(const struct control_flow *, void *), void *context)
{
	struct flow_log log = flow_log_of(team, id);
	uint64_t number;

	if (!open_log(&log, O_RDONLY))
		return -1;
	number = MAX(after, MAX(log.last, FLOWS_KEPT) - FLOWS_KEPT);
	for (; number < log.last && limit; number++) {
		struct control_flow flow;

		if (fd_read_at(log.fd, &flow, sizeof(flow), offset_of(number + 1)) < 0 ||
		    flow.number != number + 1)
			continue;
		visit(&flow, context);
		limit--;
	}
	close(log.fd);
	return number < log.last;
}
