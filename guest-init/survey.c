/*
 * survey.c - walks the root and the image side by side, depth first and by name.
 *
 * The overlay's upper layer names all that can differ in a directory, so the cost follows what was
 * written, not the image's size. Only a directory that was made, moved or replaced is read whole.
 */
#include "survey.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/xattr.h>

#include "fingerprint.h"
#include "path.h"
#include "root.h"
#include "walk.h"

struct level {
	struct level *parent;
	int now_fd, image_fd, upper_fd; /* each is -1 where there is no such directory */
	bool is_read_whole;
	size_t path_len;
	struct buf names; /* each with its NUL */
	const char **sorted;
	size_t count, next;
};

struct survey {
	struct worker *worker;
	const struct root_layers *layers;
	const char *within; /* "" for the root, as is `path` */
	struct buf path;
	struct level *level;
	size_t depth, names_len;
};

static const char *path_of(struct survey *survey)
{
	*(char *)buf_reserve(&survey->path, 1) = '\0';
	return (const char *)survey->path.data;
}

static void add_name(struct level *level, const char *name, size_t len)
{
	buf_add(&level->names, name, len);
	buf_u8(&level->names, 0);
	level->count++;
}

/* If `target` is beneath the current directory, adds the name that leads to it. */
static bool add_way_to(struct survey *survey, const char *target)
{
	const size_t len = survey->path.len;

	if (strncmp(path_of(survey), target, len) != 0 || target[len] != '/')
		return false;
	add_name(survey->level, target + len + 1, strcspn(target + len + 1, "/"));
	return true;
}

static int add_names_in(struct survey *survey, int dir_fd, struct error *err)
{
	AUTO_FD int fd = dir_fd < 0 ? -1 : openat(dir_fd, ".", O_RDONLY | O_CLOEXEC);
	DIR *dir = fd < 0 ? NULL : fdopendir(fd);
	struct level *level = survey->level;
	const char *name;
	unsigned char type;
	int found;

	if (!dir)
		return dir_fd < 0 ? 0 : path_fail(err, "open", path_of(survey));
	take_fd(&fd);
	while ((found = walk_read_entry(dir, &name, &type)) > 0 &&
	       survey->names_len + level->names.len <= WALK_NAMES_MAX)
		add_name(level, name, strlen(name));
	if (found < 0)
		path_fail(err, "read", path_of(survey));
	else if (found)
		error_set(err, ERR_EXHAUSTED, "'%s' has over %lu MiB of names to sort",
			  path_of(survey), WALK_NAMES_MAX / MIB);
	closedir(dir);
	return found ? -1 : 0;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static int gather_names(struct survey *survey, struct error *err)
{
	const struct level *level = survey->level;

	if (add_way_to(survey, survey->within))
		return 0;
	for (size_t i = 0; i < ROOT_GRAFT_COUNT; i++)
		add_way_to(survey, survey->layers->grafts[i].path);
	if (!level->is_read_whole)
		return add_names_in(survey, level->upper_fd, err);
	if (add_names_in(survey, level->now_fd, err) < 0)
		return -1;
	return add_names_in(survey, level->image_fd, err);
}

/* 0 also if there is no such directory, and then `*fd` is -1. */
static int open_child(int dir_fd, const char *name, int *fd)
{
	*fd = dir_fd < 0 ? -1
			 : openat(dir_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	return *fd >= 0 || dir_fd < 0 || errno == ENOENT || errno == ENOTDIR ? 0 : -1;
}

static bool hides_image(int upper_fd)
{
	return fgetxattr(upper_fd, "trusted.overlay.opaque", NULL, 0) >= 0 ||
	       fgetxattr(upper_fd, "trusted.overlay.redirect", NULL, 0) >= 0;
}

/* `graft_fd` is what stands in the place of `name`, or -1. */
static int enter(struct survey *survey, const struct level *from, const char *name, int graft_fd,
		 struct error *err)
{
	struct level *level = xcalloc(1, sizeof(*level));
	const char *at;

	*level = (struct level){ survey->level, -1, -1, -1, .path_len = survey->path.len };
	survey->level = level;
	if (++survey->depth > WALK_DEPTH_MAX)
		return fail(err, ERR_EXHAUSTED, "directories nest over %d deep", WALK_DEPTH_MAX);
	if ((graft_fd < 0 ? open_child(from->now_fd, name, &level->now_fd)
			  : open_child(graft_fd, ".", &level->now_fd)) < 0 ||
	    open_child(from->image_fd, name, &level->image_fd) < 0 ||
	    open_child(from->is_read_whole ? -1 : from->upper_fd, name, &level->upper_fd) < 0)
		return path_fail(err, "open", path_of(survey));
	level->is_read_whole = from->is_read_whole || graft_fd >= 0 || level->now_fd < 0 ||
			       level->image_fd < 0 || hides_image(level->upper_fd);
	if (gather_names(survey, err) < 0)
		return -1;
	survey->names_len += level->names.len;
	level->sorted = xcalloc(level->count, sizeof(char *));
	at = (const char *)level->names.data;
	for (size_t i = 0; i < level->count; i++, at += strlen(at) + 1)
		level->sorted[i] = at;
	qsort(level->sorted, level->count, sizeof(char *), compare_names);
	return 0;
}

static void leave(struct survey *survey)
{
	struct level *level = survey->level;

	survey->level = level->parent;
	survey->depth--;
	survey->names_len -= level->names.len;
	drop_fd(&level->now_fd);
	drop_fd(&level->image_fd);
	drop_fd(&level->upper_fd);
	buf_free(&level->names);
	free(level->sorted);
	free(level);
}

static int report(struct survey *survey, const struct fingerprint *was,
		  const struct fingerprint *now, struct error *err)
{
	struct buf *out = &survey->worker->out;
	size_t begun;

	if (survey->path.len > SURVEY_PATH_MAX)
		return fail(err, ERR_EXHAUSTED, "a path is over %lu bytes long: '%s'",
			    SURVEY_PATH_MAX, path_of(survey));
	begun = frame_begin(out, FRAME_DIFFERENCE);
	buf_text(out, path_of(survey));
	buf_u32(out, was->mode);
	buf_u32(out, now->mode);
	buf_u32(out, now->uid);
	buf_u32(out, now->gid);
	buf_u64(out, now->size);
	buf_u32(out, now->crc);
	frame_end(out, begun);
	return out->len >= FRAME_DATA_MAX ? worker_flush(survey->worker, err) : 0;
}

/* The image's file is read only if nothing else tells the two apart. */
static int compare(struct survey *survey, const char *name, struct fingerprint *was,
		   struct fingerprint *now, struct error *err)
{
	const struct level *level = survey->level;

	if ((fingerprint_equal(was, now) && fingerprint_finish(was, level->image_fd, name) < 0) ||
	    fingerprint_finish(now, level->now_fd, name) < 0)
		return path_fail(err, "read", path_of(survey));
	return fingerprint_equal(was, now) ? 0 : report(survey, was, now, err);
}

static int find_graft(struct survey *survey)
{
	for (size_t i = 0; i < ROOT_GRAFT_COUNT; i++)
		if (strcmp(path_of(survey), survey->layers->grafts[i].path) == 0)
			return survey->layers->grafts[i].fd;
	return -1;
}

static int visit(struct survey *survey, const char *name, struct error *err)
{
	const struct level *level = survey->level;
	struct fingerprint was, now;
	int graft_fd;

	survey->path.len = level->path_len;
	buf_printf(&survey->path, "/%s", name);
	if (fingerprint_begin(&was, level->image_fd, name) < 0 ||
	    fingerprint_begin(&now, level->now_fd, name) < 0)
		return path_fail(err, "examine", path_of(survey));
	graft_fd = now.mode ? find_graft(survey) : -1;
	if (graft_fd >= 0 && fingerprint_begin(&now, graft_fd, ".") < 0)
		return path_fail(err, "examine", path_of(survey));
	if (survey->path.len >= strlen(survey->within) &&
	    compare(survey, name, &was, &now, err) < 0)
		return -1;
	return S_ISDIR(was.mode) || S_ISDIR(now.mode) ? enter(survey, level, name, graft_fd, err)
						      : 0;
}

static int survey_layers(struct worker *worker, const struct root_layers *layers, struct error *err)
{
	const struct level top = { NULL, layers->merged_fd, layers->image_fd, layers->upper_fd,
				   .is_read_whole = false };
	struct survey survey = { worker, layers,
				 .within = strcmp(worker->path, "/") == 0 ? "" : worker->path };
	int result = enter(&survey, &top, ".", -1, err);

	while (survey.level) {
		struct level *level = survey.level;
		const size_t i = level->next++;

		if (result < 0 || i >= level->count)
			leave(&survey);
		else if (i == 0 || strcmp(level->sorted[i - 1], level->sorted[i]) != 0)
			result = visit(&survey, level->sorted[i], err);
	}
	buf_free(&survey.path);
	if (result == 0)
		frame_add(&worker->out, FRAME_END, NULL, 0);
	return result;
}

int survey_serve(struct worker *worker, struct error *err)
{
	struct root_layers layers;
	int result;

	if (request_check(&worker->request, err) < 0)
		return -1;
	result = root_open_layers(&layers, err) < 0 ? -1 : survey_layers(worker, &layers, err);
	root_close_layers(&layers);
	return result;
}
