/*
 * git_paths.c - core.hooksPath, include.path and links can each put git's own files in a project.
 * Runs in: redoubt. Trusts: the user's git, and the configuration that it has now.
 */
#include "git_paths.h"

#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#include "filter.h"
#include "git.h"
#include "text.h"

#define LINKS_MAX 40 /* as in the kernel */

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

int git_paths_add(struct git_paths *paths, const char *repository, struct error *err)
{
	AUTO_FREE char *hooks = git_ask_line(repository, "rev-parse --git-path hooks");
	AUTO_FREE char *config = xasprintf("%s/.git/config", repository), *all = NULL;
	AUTO_BUF struct buf settings = { 0 };

	if (!*hooks && access(config, F_OK) == 0)
		return fail(
			err, ERR_INVALID,
			"git did not say where the hooks of %.100s are; make `git status` work there",
			repository);
	add_hooks(paths, repository, *hooks ? hooks : ".git/hooks");
	git_ask(repository, "config -z --show-origin --list", &settings);
	all = text_of(&settings);
	for (size_t at = 0; at < settings.len;) {
		const char *origin = all + at;
		const size_t setting = MIN(at + strlen(origin) + 1, settings.len);

		at = setting + strlen(all + setting) + 1;
		add_setting(paths, repository, origin, all + setting);
	}
	return 0;
}
