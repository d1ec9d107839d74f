/*
 * child.c - fork, exec and wait.
 */
#include "child.h"

#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lib/conf.h"
#include "lib/file.h"
#include "lib/log.h"

static struct child *children;

static int arrange_fds(const struct launch *launch)
{
	int null = open("/dev/null", O_RDWR), moved[CHILD_FDS_MAX];

	for (int i = 0; i < launch->fd_count; i++)
		moved[i] =
			fcntl(launch->fds[i] < 0 ? null : launch->fds[i], F_DUPFD, CHILD_FDS_MAX);
	for (int i = 0; i < launch->fd_count; i++)
		if (moved[i] < 0 || dup2(moved[i], i) < 0)
			return -1;
	return (int)syscall(SYS_close_range, launch->fd_count, ~0U, 0);
}

static int become(const struct launch *launch, struct error *err)
{
	char *const environment[] = { ARG("PATH=/usr/bin:/bin:/sbin"), NULL };
	sigset_t none;

	sigemptyset(&none);
	if (arrange_fds(launch) < 0 || setsid() < 0 || sigprocmask(SIG_SETMASK, &none, NULL) < 0)
		return fail_errno(err, "prepare a process");
	if (launch->call && launch->call(err) < 0)
		return -1;
	if (!launch->argv)
		return 0;
	execve(launch->argv[0], launch->argv, environment);
	return fail_errno(err, "run %s", launch->argv[0]);
}

static pid_t spawn(const struct launch *launch, struct error *err)
{
	pid_t pid = fork();

	if (pid != 0)
		return pid < 0 ? fail_errno(err, "make a process") : pid;
	if (become(launch, err) < 0)
		log_fatal("%s", err->text);
	_exit(0);
}

void child_adopt(struct child *child, pid_t pid)
{
	child->pid = pid;
	child->next = children;
	children = child;
}

int child_start(struct child *child, const struct launch *launch, struct error *err)
{
	pid_t pid = spawn(launch, err);

	if (pid < 0)
		return -1;
	child_adopt(child, pid);
	return 0;
}

static void report_end(pid_t pid, int wait_status)
{
	struct child **link = &children, *child;

	while (*link && (*link)->pid != pid)
		link = &(*link)->next;
	child = *link;
	if (!child)
		return;
	*link = child->next;
	child->pid = 0;
	if (child->ended)
		child->ended(child, wait_status);
}

bool child_reap(void)
{
	int wait_status;
	pid_t pid;

	while ((pid = waitpid(-1, &wait_status, WNOHANG)) > 0)
		report_end(pid, wait_status);
	return pid == 0;
}

char *child_describe(int wait_status)
{
	if (WIFEXITED(wait_status))
		return xasprintf("exited with status %d", WEXITSTATUS(wait_status));
	return xasprintf("was killed by signal %d (%s)", WTERMSIG(wait_status),
			 strsignal(WTERMSIG(wait_status)));
}

static int explain_failure(const char *program, int wait_status, struct buf *complaint,
			   struct error *err)
{
	AUTO_FREE char *end = child_describe(wait_status);
	AUTO_FREE char *text = xmemdup(complaint->data, complaint->len);
	char *first_line = conf_trim(text);

	first_line[strcspn(first_line, "\n")] = '\0';
	if (*first_line)
		return fail(err, ERR_INVALID, "%s", first_line);
	return fail(err, ERR_INTERNAL, "%s %s", program, end);
}

int child_run(char *const *argv, struct error *err)
{
	AUTO_BUF struct buf complaint = { 0 };
	int ends[2], wait_status;
	pid_t pid;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail_errno(err, "make a pipe");
	pid = spawn(&(struct launch){ .argv = argv, .fds = { -1, -1, ends[1] }, .fd_count = 3 },
		    err);
	close(ends[1]);
	if (pid > 0)
		fd_read_all(ends[0], 64 * KIB, &complaint, err);
	close(ends[0]);
	if (pid < 0)
		return -1;
	if (waitpid(pid, &wait_status, 0) < 0)
		return fail_errno(err, "wait for %s", argv[0]);
	return wait_status == 0 ? 0 : explain_failure(argv[0], wait_status, &complaint, err);
}
