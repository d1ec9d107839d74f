/*
 * ignore.c - matches paths against patterns, a name at a time; fnmatch(3) matches each name.
 * Runs in: redoubt. Trusts: no pattern, since a sandbox may write them. Matching never backtracks
 * further than the last "**".
 */
#include "ignore.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/conf.h"
#include "lib/file.h"

#define FILE_MAX (4 * MIB)

struct ignore_rule {
	char *base;
	char *names; /* each ends in a NUL, and an empty one ends them */
	bool negated, only_directories, any_depth;
};

void ignore_truncate(struct ignore *ignore, size_t count)
{
	while (ignore->count > count) {
		ignore->count--;
		free(ignore->rules[ignore->count].base);
		free(ignore->rules[ignore->count].names);
	}
}

void ignore_free(struct ignore *ignore)
{
	ignore_truncate(ignore, 0);
	free(ignore->rules);
	ignore->rules = NULL;
}

static void add_name(struct buf *names, const char *name)
{
	buf_add(names, name, strlen(name) + 1);
}

static char *split_pattern(enum ignore_dialect dialect, char *pattern)
{
	AUTO_BUF struct buf names = { 0 };
	const char *last = NULL;

	for (char *name; (name = strsep(&pattern, "/"));) {
		if (!*name || (dialect == IGNORE_DOCKER && strcmp(name, ".") == 0))
			continue;
		/* Docker lets "**" stand against the rest of a name. */
		if (dialect == IGNORE_DOCKER && strncmp(name, "**", 2) == 0 && name[2])
			add_name(&names, "**");
		add_name(&names, last = name);
	}
	if (!last)
		return NULL;
	if (dialect == IGNORE_DOCKER)
		add_name(&names, "**");
	else if (strcmp(last, "**") == 0)
		add_name(&names, "*"); /* all that is inside, and not the directory itself */
	return xmemdup(names.data, names.len);
}

static void add_rule(struct ignore *ignore, const char *base, char *line)
{
	const char *escaped_space = strstr(line, "\\ ");
	char *trimmed = conf_trim(line);
	const bool lost_space = escaped_space && !escaped_space[1];
	AUTO_FREE char *pattern =
		xasprintf("%s%s", trimmed + (*trimmed == '!'), lost_space ? " " : "");
	const char *slash = strchr(pattern, '/');
	struct ignore_rule rule = { .negated = *trimmed == '!' };

	if (*trimmed == '#')
		return;
	if (ignore->dialect == IGNORE_GIT) {
		rule.any_depth = !slash || !slash[1];
		rule.only_directories = slash && pattern[strlen(pattern) - 1] == '/';
	}
	rule.names = split_pattern(ignore->dialect, pattern);
	if (!rule.names)
		return;
	rule.base = xstrdup(base);
	ignore->rules = xreallocarray(ignore->rules, ignore->count + 1, sizeof(rule));
	ignore->rules[ignore->count++] = rule;
}

void ignore_add(struct ignore *ignore, const char *base, const char *lines)
{
	AUTO_FREE char *copy = xstrdup(lines);

	for (char *rest = copy, *line; (line = strsep(&rest, "\r\n"));)
		add_rule(ignore, base, line);
}

int ignore_add_file(struct ignore *ignore, const char *base, int dir_fd, const char *path,
		    struct error *err)
{
	const int flags = ignore->dialect == IGNORE_GIT ? AT_SYMLINK_NOFOLLOW : 0;
	AUTO_BUF struct buf text = { 0 };
	struct stat info;

	if (fstatat(dir_fd, path, &info, flags) < 0 || !S_ISREG(info.st_mode))
		return 0;
	if (file_read(dir_fd, path, FILE_MAX, &text, err) < 0)
		return -1;
	if (strlen((const char *)text.data) != text.len)
		return fail(err, ERR_INVALID, "%.100s%.100s is not UTF-8 text: save it as that",
			    base, path);
	ignore_add(ignore, base, (const char *)text.data);
	return 0;
}

static const char *next_name(const char *name)
{
	return name + strlen(name) + 1;
}

static const char *next_part(const char *path)
{
	const char *end = strchrnul(path, '/');

	return *end ? end + 1 : end;
}

static bool part_matches(const char *name, const char *path)
{
	const size_t len = strcspn(path, "/");
	char part[NAME_MAX + 1];

	if (len > NAME_MAX)
		return false;
	memcpy(part, path, len);
	part[len] = '\0';
	return fnmatch(name, part, 0) == 0;
}

static bool names_match(const char *name, const char *path)
{
	const char *retry_name = NULL, *retry_path = NULL;

	while (*path) {
		if (strcmp(name, "**") == 0) {
			retry_name = name = next_name(name);
			retry_path = path;
		} else if (*name && part_matches(name, path)) {
			name = next_name(name);
			path = next_part(path);
		} else if (retry_name) {
			name = retry_name;
			path = retry_path = next_part(retry_path);
		} else {
			return false;
		}
	}
	while (strcmp(name, "**") == 0)
		name = next_name(name);
	return !*name;
}

bool ignore_matches(const struct ignore *ignore, const char *path, bool is_directory)
{
	const char *slash = strrchr(path, '/');

	for (size_t i = ignore->count; i-- > 0;) {
		const struct ignore_rule *rule = &ignore->rules[i];
		const size_t len = strlen(rule->base);

		if ((rule->only_directories && !is_directory) ||
		    strncmp(path, rule->base, len) != 0)
			continue;
		if (names_match(rule->names, rule->any_depth && slash ? slash + 1 : path + len))
			return !rule->negated;
	}
	return false;
}

bool ignore_has_exceptions(const struct ignore *ignore)
{
	for (size_t i = 0; i < ignore->count; i++)
		if (ignore->rules[i].negated)
			return true;
	return false;
}
