/*
 * git.c - running git.
 * Runs in: redoubt.
 */
#include "git.h"

#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

#include "lib/file.h"
#include "text.h"

#define OUTPUT_MAX (16 * MIB)

/* A repository of another owner's has hooks all the same, as under sudo. */
void git_ask(const char *repository, const char *question, struct buf *answer)
{
	AUTO_FREE char *words = xasprintf("git -C . -c safe.directory=* %s", question);
	AUTO_FREE char *place = xstrdup(repository);
	posix_spawn_file_actions_t actions;
	char *argv[12] = { 0 }, *rest = words;
	struct error ignored;
	pid_t pid = 0;
	int ends[2];

	for (size_t i = 0; rest && i + 1 < ARRAY_LEN(argv); i++)
		argv[i] = strsep(&rest, " ");
	argv[2] = place;
	if (pipe2(ends, O_CLOEXEC) < 0)
		return;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
	if (posix_spawnp(&pid, "git", &actions, NULL, argv, environ) != 0)
		pid = 0;
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	fd_read_all(ends[0], OUTPUT_MAX, answer, &ignored);
	close(ends[0]);
	if (pid)
		waitpid(pid, NULL, 0);
}

char *git_ask_line(const char *repository, const char *question)
{
	AUTO_BUF struct buf answer = { 0 };

	git_ask(repository, question, &answer);
	answer.len -= answer.len > 0; /* its line break */
	return text_of(&answer);
}
