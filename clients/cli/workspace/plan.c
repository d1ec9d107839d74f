/*
 * plan.c - a three-way comparison of whole files, and then of what directories allow.
 * Runs in: redoubt.
 */
#include "plan.h"

#include <string.h>

#define LIKE_A_SECRET "it looks like a secret, which needs --include"

static int mark_overwrites(struct manifest *manifest, const json_t *paths, struct error *err)
{
	for (size_t i = 0; i < json_array_size(paths); i++) {
		AUTO_FREE char *copy = xstrdup(json_string_value(json_array_get(paths, i)));
		char *path = copy + (strncmp(copy, "./", 2) == 0 ? 2 : 0);
		struct path_entry *entry;

		for (size_t len = strlen(path); len > 1 && path[len - 1] == '/'; len--)
			path[len - 1] = '\0';
		entry = *copy ? manifest_find(manifest, strcmp(path, ".") == 0 ? "" : path) : NULL;
		if (!entry)
			return fail(
				err, ERR_INVALID,
				"--overwrite: the workspace has no \"%.100s\"; give a path from "
				"its top, as a conflict is listed",
				path);
		entry->overwrites = true;
	}
	return 0;
}

/* The user hears of a secret that stays behind, and of a repository that the sandbox made. */
static enum action leave_out(struct path_entry *entry, enum place source)
{
	if (!entry->sides[source].listed || entry->is_beyond)
		return ACTION_NONE;
	if (entry->is_repository)
		return source == THERE && !entry->hidden ? ACTION_REFUSE : ACTION_NONE;
	if (entry->ignored || entry->hidden)
		return ACTION_NONE;
	entry->is_stranded = !entry->refusal;
	entry->refusal = entry->refusal ? entry->refusal : LIKE_A_SECRET;
	return ACTION_REFUSE;
}

static enum action decide(const struct filter *filter, struct path_entry *entry, enum place source)
{
	const struct version from = side_version(&entry->sides[source]);
	const struct version to = side_version(&entry->sides[!source]);

	entry->old_mode = to.mode;
	entry->overwrites |= entry->parent->overwrites;
	if (filter_judge(filter, entry))
		return leave_out(entry, source);
	if (version_equal(from, entry->base))
		return ACTION_NONE;
	if (version_equal(from, to))
		return ACTION_AGREE;
	if (entry->refusal)
		return ACTION_REFUSE;
	if (from.mode && !S_ISREG(from.mode) && !S_ISDIR(from.mode) && !S_ISLNK(from.mode))
		return ACTION_NONE;
	return version_equal(to, entry->base) || entry->overwrites ? ACTION_COPY : ACTION_CONFLICT;
}

/* A directory stays while anything in it does, such as a file that is ignored. */
static void keep_directories(const struct manifest *manifest, enum place source)
{
	for (size_t i = manifest->count; i-- > 1;) {
		struct path_entry *entry = manifest->entries[i];
		const struct side *from = &entry->sides[source];

		if (entry->action == ACTION_COPY && entry->holds_more && !side_is_directory(from))
			entry->action = from->listed ? ACTION_CONFLICT : ACTION_NONE;
		if (entry->sides[!source].listed && (entry->action != ACTION_COPY || from->listed))
			entry->parent->holds_more = true;
	}
}

void plan_order(const struct manifest *manifest, enum place source, struct queue *order)
{
	struct path_entry *const *entries = manifest->entries;

	for (size_t i = manifest->count; i-- > 1;)
		if (entries[i]->action == ACTION_COPY && !entries[i]->sides[source].listed)
			queue_add(order, entries[i]);
	for (size_t i = 1; i < manifest->count; i++)
		if (entries[i]->action == ACTION_COPY && entries[i]->sides[source].listed)
			queue_add(order, entries[i]);
}

void plan_block(struct path_entry *entry)
{
	entry->action = ACTION_CONFLICT;
	entry->blocked = true;
}

/* Nothing goes below what stays a file or a link. */
static void block_paths(const struct manifest *manifest, enum place source)
{
	for (size_t i = 1; i < manifest->count; i++) {
		struct path_entry *entry = manifest->entries[i];

		if (entry->parent->blocked && entry->action == ACTION_COPY)
			plan_block(entry);
		entry->blocked = entry->parent->blocked ||
				 (entry->action != ACTION_COPY && entry->sides[!source].listed &&
				  !S_ISDIR(entry->old_mode));
	}
}

int plan_make(struct manifest *manifest, const struct filter *filter, enum place source,
	      const json_t *overwrites, struct error *err)
{
	if (mark_overwrites(manifest, overwrites, err) < 0)
		return -1;
	manifest_sort(manifest);
	for (size_t i = 1; i < manifest->count; i++)
		manifest->entries[i]->action = decide(filter, manifest->entries[i], source);
	keep_directories(manifest, source);
	block_paths(manifest, source);
	return 0;
}
