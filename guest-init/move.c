/*
 * move.c - MOVE. /tmp is a mount of its own, so crossing mounts is an everyday case: the entry
 * is copied beside its destination, renamed into place, and only then removed.
 */
#include "move.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/xattr.h>

#include "path.h"
#include "walk.h"

static int copy_content(const char *from, const char *to)
{
	AUTO_FD int source = open(from, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	AUTO_FD int copy =
		source < 0 ? -1 : open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	ssize_t sent = copy < 0 ? -1 : 1;

	while (sent > 0)
		sent = sendfile(copy, source, NULL, GIB);
	return (int)sent;
}

static int copy_link(const char *from, const char *to)
{
	char target[PATH_MAX] = "";

	return readlink(from, target, sizeof(target) - 1) < 0 ? -1 : symlink(target, to);
}

static int copy_attributes(const char *from, const char *to)
{
	AUTO_BUF struct buf names = { 0 }, room = { 0 };

	path_list_attributes(from, &names);
	for (size_t at = 0; at < names.len;) {
		const char *name = (const char *)names.data + at;
		void *value = buf_reserve(&room, METADATA_MAX);
		ssize_t len = lgetxattr(from, name, value, METADATA_MAX);

		if (len >= 0 && lsetxattr(to, name, value, (size_t)len, 0) < 0 && errno != ENOTSUP)
			return -1;
		at += strlen(name) + 1;
	}
	return 0;
}

/* The owner comes first, since changing it clears set-id bits and capabilities. */
static int copy_status(const char *from, const char *to, struct error *err)
{
	struct stat status;

	if (lstat(from, &status) < 0 ||
	    (lchown(to, status.st_uid, status.st_gid) < 0 && errno != EPERM) ||
	    (!S_ISLNK(status.st_mode) && chmod(to, status.st_mode & 07777) < 0) ||
	    copy_attributes(from, to) < 0 ||
	    utimensat(AT_FDCWD, to, (struct timespec[]){ status.st_atim, status.st_mtim },
		      AT_SYMLINK_NOFOLLOW) < 0)
		return path_fail(err, "copy the attributes of", from);
	return 0;
}

/* A directory is left empty, and gets its status once it has been filled. */
static int copy_entry(const char *from, const char *to, bool *is_dir, struct error *err)
{
	struct stat status;
	int result;

	if (lstat(from, &status) < 0)
		return path_fail(err, "find", from);
	*is_dir = S_ISDIR(status.st_mode);
	if (*is_dir)
		result = mkdir(to, 0700);
	else if (S_ISREG(status.st_mode))
		result = copy_content(from, to);
	else if (S_ISLNK(status.st_mode))
		result = copy_link(from, to);
	else
		result = mknod(to, status.st_mode, status.st_rdev);
	if (result < 0)
		return path_fail(err, "copy", from);
	return *is_dir ? 0 : copy_status(from, to, err);
}

static int copy_step(struct walk *walk, const char *root, struct error *err)
{
	AUTO_FREE char *to = path_join(root, walk->relative);
	bool is_dir = false;

	if (walk->leaving)
		return copy_status(walk->path, to, err);
	if (copy_entry(walk->path, to, &is_dir, err) < 0)
		return -1;
	return is_dir ? walk_enter(walk, err) : 0;
}

static int copy_tree(const char *from, const char *to, struct error *err)
{
	AUTO_WALK struct walk walk = { 0 };
	bool is_dir = false;
	int found;

	if (copy_entry(from, to, &is_dir, err) < 0)
		return -1;
	if (!is_dir)
		return 0;
	if (walk_open(&walk, from, WALK_ANY_ORDER, err) < 0)
		return -1;
	while ((found = walk_next(&walk, err)) > 0)
		if (copy_step(&walk, to, err) < 0)
			return -1;
	return found < 0 ? -1 : copy_status(from, to, err);
}

/* The source is known to exist, so these errors are about what is at the destination. */
static int fail_rename(const char *from, const char *to, struct error *err)
{
	bool clash = errno == ENOTDIR;

	path_fail(err, "move to", to);
	if (clash)
		err->kind = ERR_INVALID;
	return fail_wrap(err, "'%s'", from);
}

static int move_across(const char *from, const char *to, struct error *err)
{
	int parent_len = (int)(strrchr(to, '/') - to);
	AUTO_FREE char *draft = xasprintf("%.*s/.redoubt-move-%d", parent_len, to, gettid());
	struct error ignored;
	int result = copy_tree(from, draft, err);

	if (result == 0 && rename(draft, to) < 0)
		result = fail_rename(from, to, err);
	if (result == 0)
		return walk_remove(from, err);
	walk_remove(draft, &ignored);
	return -1;
}

static bool is_inside(const char *path, const char *directory)
{
	size_t len = strlen(directory);

	return len == 1 || (strncmp(path, directory, len) == 0 && path[len] == '/');
}

int move_serve(struct worker *worker, struct error *err)
{
	const char *destination = reader_text(&worker->request.payload);
	AUTO_FREE char *to = scope_path(&worker->scope, destination);
	const char *from = worker->path;
	struct stat status;

	if (request_check(&worker->request, err) < 0)
		return -1;
	if (lstat(from, &status) < 0)
		return path_fail(err, "find", from);
	if (is_inside(to, from))
		return fail(err, ERR_INVALID, "'%s' cannot be moved into itself", from);
	if (path_make_parents(to, &worker->scope.account, err) < 0)
		return -1;
	if (rename(from, to) < 0 &&
	    (errno == EXDEV ? move_across(from, to, err) : fail_rename(from, to, err)) < 0)
		return -1;
	return path_add_only_entry(&worker->out, to, err);
}
