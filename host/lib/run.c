/*
 * run.c - spawn and wait.
 */
#include "lib/run.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "lib/conf.h"
#include "lib/file.h"

char *run_describe(int wait_status)
{
	if (WIFEXITED(wait_status))
		return xasprintf("exited with status %d", WEXITSTATUS(wait_status));
	return xasprintf("was killed by signal %d (%s)", WTERMSIG(wait_status),
			 strsignal(WTERMSIG(wait_status)));
}

static int explain(const char *name, int wait_status, struct buf *complaint, struct error *err)
{
	const int kind = WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) - RUN_STATUS_FIRST : -1;
	AUTO_FREE char *end = run_describe(wait_status);
	AUTO_FREE char *text = xmemdup(complaint->data, complaint->len);
	char *first_line = conf_trim(text);

	first_line[strcspn(first_line, "\n")] = '\0';
	if (!*first_line)
		return fail(err, ERR_INTERNAL, "%s %s", name, end);
	error_set(err, kind >= 0 && kind < ERR_KIND_COUNT ? (enum error_kind)kind : ERR_INVALID,
		  "%s", first_line);
	error_sanitize(err);
	return -1;
}

int run_await(const char *name, pid_t pid, int complaint_fd, struct error *err)
{
	AUTO_BUF struct buf complaint = { 0 };
	int wait_status;

	if (fd_read_all(complaint_fd, 64 * KIB, &complaint, err) < 0)
		kill(pid, SIGKILL);
	while (waitpid(pid, &wait_status, 0) < 0)
		if (errno != EINTR)
			return fail_errno(err, "wait for %s", name);
	return wait_status == 0 ? 0 : explain(name, wait_status, &complaint, err);
}

static int spawn(const char *const *words, const int fds[3], pid_t *pid)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t signals;
	int result;

	posix_spawn_file_actions_init(&actions);
	for (int i = 0; i <= STDERR_FILENO; i++)
		if (fds[i] < 0)
			posix_spawn_file_actions_addopen(&actions, i, "/dev/null", O_RDWR, 0);
		else
			posix_spawn_file_actions_adddup2(&actions, fds[i], i);
	sigemptyset(&signals);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &signals);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	result = posix_spawn(pid, words[0], &actions, &attributes, (char *const *)(uintptr_t)words,
			     (char *const[]){ ARG(RUN_ENVIRONMENT), NULL });
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return result;
}

int run_program(const char *const *words, int in_fd, int out_fd, struct error *err)
{
	AUTO_FD int complaints = -1;
	int ends[2], refusal;
	pid_t pid;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail_errno(err, "make a pipe");
	complaints = ends[0];
	refusal = spawn(words, (int[]){ in_fd, out_fd, ends[1] }, &pid);
	close(ends[1]);
	if (refusal)
		return fail(err, ERR_INTERNAL, "run %s: %s", words[0], strerror(refusal));
	return run_await(words[0], pid, complaints, err);
}

void run_exit(int result, const struct error *err)
{
	if (result >= 0)
		_exit(0);
	fd_write(STDERR_FILENO, err->text, strlen(err->text));
	fd_write(STDERR_FILENO, "\n", 1);
	_exit(RUN_STATUS_FIRST + (int)err->kind);
}

int run_input(const void *bytes, size_t len, struct error *err)
{
	AUTO_FD int fd = memfd_create("input", MFD_CLOEXEC);

	if (fd < 0 || fd_write_at(fd, bytes, len, 0) < 0)
		return fail_errno(err, "make a program's input");
	return take_fd(&fd);
}
