/*
 * git_paths.c - core.hooksPath, include.path and links can each put git's own files in a project.
 * Runs in: redoubt. Trusts: the user's git, and the configuration that it has now.
 */
#include "git_paths.h"

#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

#include "filter.h"
#include "lib/file.h"
#include "text.h"

#define OUTPUT_MAX (16 * MIB)
#define LINKS_MAX 40 /* as in the kernel */

static void ask_git(const char *repository, const char *question, struct buf *answer)
{
	AUTO_FREE char *words = xasprintf("git -C . %s", question);
	AUTO_FREE char *place = xstrdup(repository);
	posix_spawn_file_actions_t actions;
	char *argv[8] = { 0 }, *rest = words;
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

static void note(const struct git_paths *paths, json_t *set, const struct buf *path)
{
	AUTO_FREE char *text = text_of(path), *folded = NULL;
	const size_t len = strlen(paths->directory);

	if (strncmp(text, paths->directory, len) != 0 || (text[len] && text[len] != '/'))
		return;
	folded = filter_fold(text + len + (text[len] == '/'));
	json_object_set_new_nocheck(set, folded, json_true());
}

static void drop_last_name(struct buf *path)
{
	const uint8_t *slash = path->len ? memrchr(path->data, '/', path->len) : NULL;

	path->len = slash ? (size_t)(slash - path->data) : 0;
}

/* Resolves an absolute path as the kernel would, even where it does not exist yet. */
static void follow(const struct git_paths *paths, const char *path)
{
	AUTO_FREE char *left = xstrdup(path);
	AUTO_BUF struct buf reached = { 0 };
	char *rest = left, link[PATH_MAX];
	unsigned links = 0;

	for (const char *name; links < LINKS_MAX && (name = strsep(&rest, "/"));) {
		char *spliced;
		ssize_t len;

		if (strcmp(name, "..") == 0)
			drop_last_name(&reached);
		if (!*name || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
			continue;
		buf_printf(&reached, "/%s", name); /* which leaves a NUL after it */
		len = readlink((const char *)reached.data, link, sizeof(link));
		note(paths, len > 0 ? paths->targets : paths->ways, &reached);
		if (len <= 0)
			continue;
		drop_last_name(&reached);
		reached.len = *link == '/' ? 0 : reached.len;
		spliced = xasprintf("%.*s/%s", (int)len, link, rest ? rest : "");
		free(left);
		rest = left = spliced;
		links++;
	}
	note(paths, paths->targets, &reached);
}

static char *absolute(const char *from, const char *path)
{
	if (strncmp(path, "~/", 2) == 0 && getenv("HOME"))
		return xasprintf("%s%s", getenv("HOME"), path + 1);
	return *path == '/' ? xstrdup(path) : xasprintf("%s/%s", from, path);
}

static void add_hooks(const struct git_paths *paths, const char *repository, const char *path)
{
	AUTO_FREE char *hooks = absolute(repository, path);
	DIR *dir = opendir(hooks);

	follow(paths, hooks);
	for (const struct dirent *item; dir && (item = readdir(dir));) {
		AUTO_FREE char *hook = xasprintf("%s/%s", hooks, item->d_name);

		if (*item->d_name != '.')
			follow(paths, hook);
	}
	if (dir)
		closedir(dir);
}

/* A setting is "file:ORIGIN", a NUL, its name, a line break and its value. */
static void add_setting(const struct git_paths *paths, const char *repository, const char *origin,
			char *setting)
{
	AUTO_FREE char *file =
		absolute(repository, strncmp(origin, "file:", 5) == 0 ? origin + 5 : ".git/config");
	const char *name = strsep(&setting, "\n");
	AUTO_FREE char *named = NULL;

	follow(paths, file);
	*strrchr(file, '/') = '\0';
	if (!setting || !*setting)
		return;
	if (fnmatch("include*.path", name, 0) == 0)
		named = absolute(file, setting);
	else if (strcmp(name, "core.fsmonitor") == 0 || strcmp(name, "core.attributesfile") == 0)
		named = absolute(repository, setting);
	else if (strcmp(name, "core.hookspath") == 0)
		add_hooks(paths, repository, setting);
	if (named)
		follow(paths, named);
}

void git_paths_add(struct git_paths *paths, const char *repository)
{
	AUTO_BUF struct buf settings = { 0 }, answer = { 0 };
	AUTO_FREE char *hooks = NULL, *all = NULL;

	ask_git(repository, "rev-parse --git-path hooks", &answer);
	answer.len -= answer.len > 0; /* its line break */
	hooks = text_of(&answer);
	add_hooks(paths, repository, *hooks ? hooks : ".git/hooks");
	ask_git(repository, "config -z --show-origin --list", &settings);
	all = text_of(&settings);
	for (size_t at = 0; at < settings.len;) {
		const char *origin = all + at;
		const size_t setting = MIN(at + strlen(origin) + 1, settings.len);

		at = setting + strlen(all + setting) + 1;
		add_setting(paths, repository, origin, all + setting);
	}
}
