/*
 * probe.c - FIND_PORT, FIND_PROCESS and SWEEP, from those files of /proc that never block.
 */
#include "probe.h"

#include <dirent.h>
#include <regex.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "lib/file.h"

#define NAME_LEN_MAX 15 /* the kernel cuts a process's name to this */
#define KERNEL_THREADS_PARENT 2

static const struct socket_table {
	const char *path;
	unsigned long
		listening; /* TCP_LISTEN; for UDP, TCP_CLOSE, which is bound but unconnected */
} socket_tables[] = {
	{ "/proc/net/tcp", 10 },
	{ "/proc/net/tcp6", 10 },
	{ "/proc/net/udp", 7 },
	{ "/proc/net/udp6", 7 },
};

struct task {
	pid_t pid, parent;
	char state, name[64];
};

/* A line is "number: address:port address:port state ...", in hexadecimal. */
static bool is_listener(const char *line, const struct socket_table *table, uint16_t port)
{
	char local_port[8], state[4];

	return sscanf(line, " %*[0-9]: %*[0-9A-F]:%7s %*s %3s", local_port, state) == 2 &&
	       strtoul(local_port, NULL, 16) == port &&
	       strtoul(state, NULL, 16) == table->listening;
}

static bool has_listener(const struct socket_table *table, uint16_t port)
{
	FILE *file = fopen(table->path, "re");
	bool found = false;
	char line[256];

	if (!file)
		return false;
	while (!found && fgets(line, sizeof(line), file))
		found = is_listener(line, table, port);
	fclose(file);
	return found;
}

int probe_find_port(struct call *call, struct frame *request, struct error *err)
{
	uint16_t port = reader_u16(&request->payload);

	if (request_check(request, err) < 0)
		return CALL_FAILED;
	for (size_t i = 0; i < ARRAY_LEN(socket_tables); i++) {
		if (has_listener(&socket_tables[i], port)) {
			call_finish_ok(call);
			return CALL_NEXT;
		}
	}
	return fail(err, ERR_UNAVAILABLE, "nothing listens on port %u", port);
}

/* The file is "pid (name) state parent ...", and the name may hold anything. */
static bool read_task(int proc_fd, const char *number, struct task *task)
{
	AUTO_FREE char *path = xasprintf("%s/stat", number);
	AUTO_BUF struct buf text = { 0 };
	const char *name, *end;
	struct error ignored;

	if (file_read(proc_fd, path, 4 * KIB, &text, &ignored) < 0)
		return false;
	name = strchr((const char *)text.data, '(');
	end = strrchr((const char *)text.data, ')');
	if (!name || !end || end < name || strlen(end) < strlen(") S 1"))
		return false;
	snprintf(task->name, sizeof(task->name), "%.*s", (int)(end - name - 1), name + 1);
	task->state = end[2];
	task->parent = (pid_t)strtol(end + 3, NULL, 10);
	return true;
}

static bool next_task(DIR *proc, struct task *task)
{
	for (const struct dirent *entry; (entry = readdir(proc));) {
		task->pid = (pid_t)strtol(entry->d_name, NULL, 10);
		if (task->pid > 0 && read_task(dirfd(proc), entry->d_name, task))
			return true;
	}
	return false;
}

static bool is_match(const struct task *task, const regex_t *expression, const char *pattern)
{
	if (task->state == 'Z' || task->parent == 0 || task->parent == KERNEL_THREADS_PARENT)
		return false;
	return regexec(expression, task->name, 0, NULL, 0) == 0 ||
	       (strlen(pattern) > NAME_LEN_MAX && strncmp(task->name, pattern, NAME_LEN_MAX) == 0);
}

int probe_find_process(struct call *call, struct frame *request, struct error *err)
{
	const char *pattern = reader_text(&request->payload);
	regex_t expression;
	bool found = false;
	DIR *proc;

	if (request_check(request, err) < 0)
		return CALL_FAILED;
	if (regcomp(&expression, pattern, REG_EXTENDED | REG_NOSUB) != 0)
		return fail(err, ERR_INVALID, "'%s' is not a regular expression", pattern);
	proc = opendir("/proc");
	for (struct task task; proc && !found && next_task(proc, &task);)
		found = is_match(&task, &expression, pattern);
	if (proc)
		closedir(proc);
	regfree(&expression);
	if (!found)
		return fail(err, ERR_UNAVAILABLE, "no process is named like '%s'", pattern);
	call_finish_ok(call);
	return CALL_NEXT;
}

/* Kills only our own children. Theirs then become ours, for the next sweep. */
int probe_sweep(struct call *call, struct frame *request, struct error *err)
{
	siginfo_t info;
	DIR *proc;

	if (request_check(request, err) < 0)
		return CALL_FAILED;
	if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) < 0) {
		call_finish_ok(call);
		return CALL_NEXT;
	}
	proc = opendir("/proc");
	if (!proc)
		return fail_errno(err, "open /proc");
	for (struct task task; next_task(proc, &task);)
		if (task.parent == getpid())
			kill(task.pid, SIGKILL);
	closedir(proc);
	return fail(err, ERR_UNAVAILABLE, "some processes have not ended yet");
}
