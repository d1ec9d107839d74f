/*
 * guard.c - refuses by name, by what a directory would become, and by what git says it uses.
 * Runs in: redoubt. Trusts: nothing of the sandbox's side.
 */
#include "guard.h"

#include <string.h>

#include "client.h"
#include "git_paths.h"

#define FOR_GIT "git would run or obey it"

static const char git_names[] =
	".git\n.gitconfig\n.gitmodules\n.gitattributes\n.lfsconfig\n.githooks\n.husky\n"
	".pre-commit-config.y*ml\nlefthook.*\n.lefthook*\nlefthook-local.*\n.hg\n.jj\n.svn\n";

/* Git takes any directory with HEAD and one of the others for a repository, and reads its config.
 */
enum { PART_HEAD = 1, PART_REST = 2, PARTS_ALL = 3 };

struct guard {
	struct ignore git, protected;
	struct git_paths used;
};

static uint8_t part_of(const struct path_entry *entry)
{
	AUTO_FREE char *name = filter_fold(entry->name);

	if (strcmp(name, "head") == 0)
		return PART_HEAD;
	return strcmp(name, "refs") == 0 || strcmp(name, "commondir") == 0 ? PART_REST : 0;
}

static int survey(struct guard *guard, struct manifest *manifest, const char *directory,
		  struct error *err)
{
	for (size_t i = 1; i < manifest->count; i++) {
		const struct path_entry *entry = manifest->entries[i];
		AUTO_FREE char *nested = NULL;

		for (size_t place = HERE; place <= THERE; place++)
			if (entry->sides[place].listed)
				entry->parent->git_parts[place] |= part_of(entry);
		if (!entry->is_repository || !entry->sides[HERE].listed || !entry->parent->parent)
			continue;
		nested = xasprintf("%s/%s", directory, entry->parent->path);
		if (git_paths_add(&guard->used, nested, err) < 0)
			return -1;
	}
	return 0;
}

static bool is_or_would_be_repository(const struct path_entry *directory)
{
	return (directory->git_parts[HERE] | directory->git_parts[THERE]) == PARTS_ALL;
}

/*
 * ".." may only lead the text: after a name, which might be a link, it could go anywhere. So links
 * that each pass cannot be chained to get out.
 */
static bool link_stays_inside(const struct path_entry *entry)
{
	AUTO_FREE char *copy = xstrdup(entry->sides[THERE].link);
	const struct path_entry *directory = entry->parent;
	bool descended = false;

	if (*copy == '/')
		return false;
	for (char *rest = copy, *name; (name = strsep(&rest, "/"));) {
		AUTO_FREE char *folded = filter_fold(name);

		if (strcmp(name, "..") == 0)
			directory = descended ? NULL : directory->parent;
		else if (*name && strcmp(name, ".") != 0)
			descended = true;
		if (!directory || strcmp(folded, ".git") == 0)
			return false;
	}
	return true;
}

static const char *refusal_of(const struct guard *guard, const struct path_entry *entry)
{
	AUTO_FREE char *path = filter_fold(entry->path);
	const struct side *there = &entry->sides[THERE];
	const uint32_t mode = side_version(there).mode;
	const bool is_directory = S_ISDIR(mode) || side_is_directory(&entry->sides[HERE]);

	if (entry->parent->refusal)
		return entry->parent->refusal;
	if (ignore_matches(&guard->git, path, is_directory) || is_or_would_be_repository(entry) ||
	    (part_of(entry) && is_or_would_be_repository(entry->parent)) ||
	    json_object_get(guard->used.targets, path) ||
	    (S_ISLNK(mode) && json_object_get(guard->used.ways, path)))
		return FOR_GIT;
	if (ignore_matches(&guard->protected, path, is_directory))
		return "it is protected";
	if (S_ISLNK(mode) && !link_stays_inside(entry) &&
	    !version_equal(side_version(there), entry->base))
		return "it is a link that leads outside the project";
	if (mode && !S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode))
		return "it is not a file, a directory or a link";
	return NULL;
}

int guard_judge(struct manifest *manifest, const char *directory, const struct filter *filter,
		const json_t *protects, struct error *err)
{
	struct guard guard = { .used = { directory, json_object(), json_object() } };
	struct path_entry *top = manifest->entries[0];
	int result;

	ignore_add(&guard.git, "", git_names);
	for (size_t i = 0; i < json_array_size(protects); i++) {
		AUTO_FREE char *pattern =
			filter_fold(json_string_value(json_array_get(protects, i)));

		ignore_add(&guard.protected, "", pattern);
	}
	result = git_paths_add(&guard.used, filter->repository ? filter->repository : directory,
			       err);
	if (result == 0)
		result = survey(&guard, manifest, directory, err);
	if (top->git_parts[HERE] == PARTS_ALL || json_object_get(guard.used.targets, ""))
		top->refusal = FOR_GIT;
	for (size_t i = 1; i < manifest->count; i++) {
		struct path_entry *entry = manifest->entries[i];

		entry->refusal = refusal_of(&guard, entry);
		/* A repository that was foreseen is no news. */
		entry->hidden |=
			entry->is_repository && ignore_matches(&guard.protected, entry->path, true);
	}
	ignore_free(&guard.git);
	ignore_free(&guard.protected);
	json_decref(guard.used.targets);
	json_decref(guard.used.ways);
	return result;
}
