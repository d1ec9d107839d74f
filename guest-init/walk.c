/*
 * walk.c - a stack of open directories.
 * Trusts: nothing to stay as it was, since commands change the tree meanwhile.
 */
#include "walk.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "path.h"

struct walk_level {
	struct walk_level *parent;
	DIR *dir;
	int fd; /* which `dir` owns */
	size_t path_len; /* of this directory */
	/* When sorting: each record is a d_type byte, then the name. */
	struct buf records;
	const char **sorted;
	size_t count, next;
};

int walk_read_entry(DIR *dir, const char **name, unsigned char *type)
{
	for (;;) {
		const struct dirent *entry;

		errno = 0;
		entry = readdir(dir);
		if (!entry)
			return errno && errno != ENOENT ? -1 : 0;
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0) {
			*name = entry->d_name;
			*type = entry->d_type;
			return 1;
		}
	}
}

static int compare_records(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a + 1, *(const char *const *)b + 1);
}

static int sort_level(struct walk *walk, struct walk_level *level, struct error *err)
{
	const char *name, *at;
	unsigned char type;
	int found;

	while ((found = walk_read_entry(level->dir, &name, &type)) > 0) {
		if (walk->names_len + level->records.len > WALK_NAMES_MAX)
			return fail(err, ERR_EXHAUSTED, "'%s' has over %lu MiB of names to sort",
				    walk->path, WALK_NAMES_MAX / MIB);
		buf_u8(&level->records, type);
		buf_add(&level->records, name, strlen(name) + 1);
		level->count++;
	}
	if (found < 0)
		return path_fail(err, "read", walk->path);
	level->sorted = xcalloc(level->count, sizeof(char *));
	at = (const char *)level->records.data;
	for (size_t i = 0; i < level->count; i++, at += 1 + strlen(at + 1) + 1)
		level->sorted[i] = at;
	qsort(level->sorted, level->count, sizeof(char *), compare_records);
	return 0;
}

static void free_level(struct walk_level *level)
{
	closedir(level->dir);
	buf_free(&level->records);
	free(level->sorted);
	free(level);
}

static int push(struct walk *walk, int dir_fd, const char *name, int flags, struct error *err)
{
	AUTO_FD int fd = openat(dir_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC | flags);
	DIR *dir = fd < 0 ? NULL : fdopendir(fd);
	struct walk_level *level;

	if (!dir)
		return path_fail(err, "open", walk->path);
	level = xcalloc(1, sizeof(*level));
	*level = (struct walk_level){
		.parent = walk->level, .dir = dir, .fd = take_fd(&fd), .path_len = walk->text.len
	};
	if (walk->order == WALK_BY_NAME && sort_level(walk, level, err) < 0) {
		free_level(level);
		return -1;
	}
	walk->names_len += level->records.len;
	walk->level = level;
	walk->depth++;
	return 0;
}

static void pop(struct walk *walk)
{
	struct walk_level *level = walk->level;

	walk->text.len = level->path_len;
	walk->names_len -= level->records.len;
	walk->level = level->parent;
	walk->depth--;
	free_level(level);
}

static void terminate_path(struct walk *walk)
{
	*(char *)buf_reserve(&walk->text, 1) = '\0';
	walk->path = (const char *)walk->text.data;
}

int walk_open(struct walk *walk, const char *root, enum walk_order order, struct error *err)
{
	*walk = (struct walk){ .order = order, .path = root };
	walk->root_len = strcmp(root, "/") == 0 ? 0 : strlen(root);
	buf_add(&walk->text, root, walk->root_len);
	return push(walk, AT_FDCWD, root, 0, err);
}

int walk_enter(struct walk *walk, struct error *err)
{
	if (walk->depth >= WALK_DEPTH_MAX)
		return fail(err, ERR_EXHAUSTED, "directories nest over %d deep", WALK_DEPTH_MAX);
	return push(walk, walk->dir_fd, walk->name, O_NOFOLLOW, err);
}

int walk_enter_other(struct walk *walk, int dir_fd, struct error *err)
{
	return push(walk, dir_fd, ".", 0, err);
}

static int next_in_level(struct walk_level *level, const char **name, unsigned char *type)
{
	if (!level->sorted)
		return walk_read_entry(level->dir, name, type);
	if (level->next == level->count)
		return 0;
	*type = (unsigned char)level->sorted[level->next][0];
	*name = level->sorted[level->next++] + 1;
	return 1;
}

int walk_next(struct walk *walk, struct error *err)
{
	unsigned char type = DT_DIR;
	const char *name = NULL;
	struct stat status;
	int found = walk->level ? next_in_level(walk->level, &name, &type) : 0;

	if (found < 0)
		return path_fail(err, "read the directory of", walk->path);
	if (found) {
		walk->text.len = walk->level->path_len;
		buf_printf(&walk->text, "/%s", name);
	} else if (walk->level) {
		pop(walk);
	}
	if (!walk->level)
		return 0;

	terminate_path(walk);
	walk->dir_fd = walk->level->fd;
	walk->name = walk->path + walk->level->path_len + 1;
	walk->relative = walk->path + walk->root_len + 1;
	walk->leaving = !found;
	walk->is_dir = type == DT_DIR;
	if (type == DT_UNKNOWN &&
	    fstatat(walk->dir_fd, walk->name, &status, AT_SYMLINK_NOFOLLOW) == 0)
		walk->is_dir = S_ISDIR(status.st_mode);
	return 1;
}

void walk_close(struct walk *walk)
{
	while (walk->level)
		pop(walk);
	buf_free(&walk->text);
}

static int remove_entry(struct walk *walk, struct error *err)
{
	if (walk->is_dir && !walk->leaving)
		return walk_enter(walk, err) < 0 && err->kind != ERR_NOT_FOUND ? -1 : 0;
	if (unlinkat(walk->dir_fd, walk->name, walk->is_dir ? AT_REMOVEDIR : 0) < 0 &&
	    errno != ENOENT)
		return path_fail(err, "remove", walk->path);
	return 0;
}

int walk_remove(const char *path, struct error *err)
{
	AUTO_WALK struct walk walk = { 0 };
	int found;

	if (unlink(path) == 0 || errno == ENOENT || errno == ENOTDIR)
		return 0;
	if (errno != EISDIR)
		return path_fail(err, "remove", path);
	if (walk_open(&walk, path, WALK_ANY_ORDER, err) < 0)
		return -1;
	while ((found = walk_next(&walk, err)) > 0)
		if (remove_entry(&walk, err) < 0)
			return -1;
	if (found < 0)
		return -1;
	return rmdir(path) < 0 && errno != ENOENT ? path_fail(err, "remove", path) : 0;
}
