/*
 * visit.c - the warden's side of visit.h.
 * Runs in: the rig's appliance, as root.
 */
#include "visit.h"

#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lib/clock.h"
#include "lib/message.h"

#define PATIENCE_MS 120000
#define NAP_US 20000
#define KERNEL_FILES_MAX 1048576UL /* fs.nr_open, which api has already */

static struct {
	off_t door;
	char *tasks_path, tasks_max[32];
	struct rlimit files;
} lent;

static bool read_line(const char *path, char *line, size_t size)
{
	AUTO_FD int fd = open(path, O_RDONLY);
	const ssize_t len = read(fd, line, size - 1);

	line[MAX(len, 0)] = '\0';
	line[strcspn(line, "\n")] = '\0';
	return len > 0;
}

static bool write_line(const char *path, const char *line)
{
	AUTO_FD int fd = open(path, O_WRONLY);

	return write(fd, line, strlen(line)) > 0;
}

/* Gives the pid of a waiting probe and the address of its door, or 0. */
static pid_t find_waiting(off_t *door)
{
	glob_t found;
	pid_t pid = 0;

	if (glob("/proc/[0-9]*/syscall", 0, NULL, &found))
		return 0;
	for (size_t i = 0; i < found.gl_pathc && !pid; i++) {
		char line[256], *at = line;
		unsigned long words[4]; /* the call, and its first arguments */

		read_line(found.gl_pathv[i], line, sizeof(line));
		for (size_t n = 0; n < ARRAY_LEN(words); n++)
			words[n] = strtoul(at, &at, 0);
		if (words[0] == SYS_futex && words[3] == DOOR_WAITING) {
			pid = (pid_t)strtol(found.gl_pathv[i] + strlen("/proc/"), NULL, 10);
			*door = (off_t)words[1];
		}
	}
	globfree(&found);
	return pid;
}

static int open_memory(pid_t pid)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/mem", pid);

	return open(path, O_RDWR);
}

static bool set_door(pid_t pid, off_t door, uint32_t state)
{
	AUTO_FD int memory = open_memory(pid);

	return pwrite(memory, &state, sizeof(state), door) == sizeof(state);
}

/* Gives the probe's descriptor once it is open, or -1 once it is closed. */
static int await_link(pid_t pid, bool is_open)
{
	const uint64_t due_ms = clock_mono_ms() + PATIENCE_MS;
	AUTO_FD int memory = open_memory(pid);
	struct door door = { .link = -1 };

	while (pread(memory, &door, sizeof(door), lent.door) > 0 && (door.link >= 0) != is_open &&
	       clock_mono_ms() < due_ms)
		usleep(NAP_US);
	return door.link;
}

int visit_find(struct visit *visit, struct error *err)
{
	const uint64_t due_ms = clock_mono_ms() + PATIENCE_MS;

	*visit = (struct visit){ .link = -1 };
	while (!(visit->pid = find_waiting(&lent.door))) {
		if (clock_mono_ms() > due_ms)
			return fail(err, ERR_NOT_FOUND, "no test build was started");
		usleep(NAP_US);
	}
	return 0;
}

static int raise_limits(pid_t pid, struct error *err)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/cgroup", pid);
	char cgroup[128];
	rlim_t more;

	if (!read_line(path, cgroup, sizeof(cgroup)) ||
	    prlimit(pid, RLIMIT_NOFILE, NULL, &lent.files) < 0)
		return fail_errno(err, "read the probe's limits");
	more = MIN(lent.files.rlim_max + 8, KERNEL_FILES_MAX);
	lent.tasks_path = xasprintf("/sys/fs/cgroup%s/pids.max", cgroup + strlen("0::"));
	if (!read_line(lent.tasks_path, lent.tasks_max, sizeof(lent.tasks_max)) ||
	    !write_line(lent.tasks_path, "max") ||
	    prlimit(pid, RLIMIT_NOFILE, &(struct rlimit){ more, more }, NULL) < 0)
		return fail_errno(err, "raise the probe's limits");
	return 0;
}

int visit_begin(struct visit *visit, struct error *err)
{
	const struct timeval patience = { .tv_sec = PATIENCE_MS / 1000 };
	AUTO_FD int pidfd = (int)syscall(SYS_pidfd_open, visit->pid, 0);

	if (raise_limits(visit->pid, err) < 0)
		return -1;
	if (ptrace(PTRACE_SEIZE, visit->pid, NULL, PTRACE_O_SUSPEND_SECCOMP) < 0 ||
	    !set_door(visit->pid, lent.door, DOOR_VISITED))
		return fail_errno(err, "trace the probe");
	visit->link = (int)syscall(SYS_pidfd_getfd, pidfd, await_link(visit->pid, true), 0);
	if (setsockopt(visit->link, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0)
		return fail_errno(err, "take the probe's socket");
	return 0;
}

int visit_order(const struct visit *visit, const struct order *order, int fd, struct error *err)
{
	int status;

	if (message_send(visit->link, order, sizeof(*order), NULL, 0, fd) < 0 ||
	    recv(visit->link, &status, sizeof(status), 0) != sizeof(status) || status < 0)
		return fail_errno(err, "have the probe try %s", attempts[order->attempt].name);
	return status;
}

void visit_end(struct visit *visit)
{
	off_t door = 0;

	shutdown(visit->link, SHUT_RDWR);
	drop_fd(&visit->link);
	await_link(visit->pid, false);
	if (ptrace(PTRACE_INTERRUPT, visit->pid, NULL, NULL) == 0 &&
	    waitpid(visit->pid, NULL, __WALL) > 0)
		ptrace(PTRACE_DETACH, visit->pid, NULL, NULL);
	if (lent.tasks_path) {
		write_line(lent.tasks_path, lent.tasks_max);
		prlimit(visit->pid, RLIMIT_NOFILE, &lent.files, NULL);
	}
	set_door(visit->pid, lent.door, DOOR_DISMISSED);
	for (pid_t pid; (pid = find_waiting(&door)) && set_door(pid, door, DOOR_DISMISSED);)
		usleep(NAP_US);
}
