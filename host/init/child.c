/*
 * child.c - fork, exec and wait.
 */
#include "child.h"

#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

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
	char *const environment[] = { ARG(RUN_ENVIRONMENT), NULL };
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
