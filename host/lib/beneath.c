/*
 * beneath.c - walks with O_NOFOLLOW, which unlike openat2() every user's kernel has. A file is
 * replaced by renaming, so that no other name of it is written through.
 * Runs in: guest-init, redoubt. Trusts: no path.
 */
#include "lib/beneath.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "lib/clock.h"

#define DIRECTORY_FLAGS (O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

bool beneath_is_name(const char *name)
{
	return *name && strlen(name) <= NAME_MAX && !strchr(name, '/') && strcmp(name, ".") != 0 &&
	       strcmp(name, "..") != 0;
}

bool beneath_is_absent(int number)
{
	return number == ENOENT || number == ENOTDIR || number == ELOOP;
}

static int hand_over(const struct beneath_put *put, int dir_fd, const char *name)
{
	if (put->uid == (uid_t)-1)
		return 0;
	return fchownat(dir_fd, name, put->uid, put->gid, AT_SYMLINK_NOFOLLOW);
}

static int enter(int dir_fd, const char *name, const struct beneath_put *maker)
{
	const int fd = openat(dir_fd, name, DIRECTORY_FLAGS);

	if (fd >= 0 || errno != ENOENT || !maker)
		return fd;
	if (mkdirat(dir_fd, name, 0777) < 0 || hand_over(maker, dir_fd, name) < 0)
		return -1;
	return openat(dir_fd, name, DIRECTORY_FLAGS);
}

/* Gives the directory that holds the last name, or -1 with errno. */
static int open_parent(int root_fd, const char *path, const struct beneath_put *maker,
		       const char **last)
{
	AUTO_FD int fd = fcntl(root_fd, F_DUPFD_CLOEXEC, 0);

	for (*last = path; fd >= 0; *last += strcspn(*last, "/") + 1) {
		AUTO_FREE char *name = xmemdup(*last, strcspn(*last, "/"));
		AUTO_FD int parent = take_fd(&fd);

		if (!beneath_is_name(name))
			errno = EINVAL;
		else if (strchr(*last, '/'))
			fd = enter(parent, name, maker);
		else
			return take_fd(&parent);
	}
	return -1;
}

int beneath_open(int root_fd, const char *path, int flags)
{
	const char *name = ".";
	AUTO_FD int parent = *path ? open_parent(root_fd, path, NULL, &name) : -1;

	if (*path && parent < 0)
		return -1;
	return openat(*path ? parent : root_fd, name,
		      flags | O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

static int fail_put(const struct beneath_put *put, struct error *err)
{
	const bool is_full = errno == ENOSPC || errno == EDQUOT;

	error_set_errno(err, "%s %.150s", put->mode ? "write" : "remove", put->path);
	err->kind = is_full ? ERR_NO_SPACE : err->kind;
	return -1;
}

/* Only where the old file could be read can the new one be run. */
static mode_t kept_permissions(const struct beneath_put *put)
{
	const mode_t old = put->expected.mode & 0777;

	if ((old & S_IXUSR) == (put->mode & S_IXUSR))
		return old;
	return put->mode & S_IXUSR ? old | S_IXUSR | (old & 0044) >> 2 : old & 0666;
}

static int stage(struct beneath_put *put, const char *name)
{
	if (S_ISLNK(put->mode)) {
		if (symlinkat(put->link, put->dir_fd, name) < 0)
			return -1;
	} else {
		put->fd = openat(put->dir_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
				 put->mode & S_IXUSR ? 0777 : 0666);
		if (put->fd < 0)
			return -1;
	}
	put->staged = name;
	if (put->fd >= 0 && S_ISREG(put->expected.mode) &&
	    fchmod(put->fd, kept_permissions(put)) < 0)
		return -1;
	return hand_over(put, put->dir_fd, name);
}

int beneath_put_begin(struct beneath_put *put, struct error *err)
{
	put->dir_fd = open_parent(put->root_fd, put->path, put->mode ? put : NULL, &put->name);
	if (put->dir_fd < 0)
		return beneath_is_absent(errno) ? BENEATH_REFUSED : fail_put(put, err);
	if (!S_ISREG(put->mode) && !S_ISLNK(put->mode))
		return 0;
	snprintf(put->hidden, sizeof(put->hidden), ".redoubt-%llx",
		 (unsigned long long)clock_ns(CLOCK_REALTIME));
	if (stage(put, put->in_place && !put->expected.mode ? put->name : put->hidden) < 0)
		return errno == EEXIST ? BENEATH_REFUSED : fail_put(put, err);
	return 0;
}

/* A directory's times move as its entries go, and a file's ctime as its other names do. */
static bool is_as_expected(const struct beneath_put *put)
{
	const struct stamp *expected = &put->expected;
	struct stat status;
	struct stamp now;

	if (fstatat(put->dir_fd, put->name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT && !expected->mode;
	now = stamp_of(&status, 0);
	if (S_ISDIR(now.mode))
		return S_ISDIR(expected->mode);
	return now.mode == expected->mode && now.size == expected->size &&
	       now.modified_ns == expected->modified_ns;
}

static int swap(struct beneath_put *put)
{
	const bool was_directory = S_ISDIR(put->expected.mode);

	if (put->expected.mode && (was_directory || !put->staged) &&
	    unlinkat(put->dir_fd, put->name, was_directory ? AT_REMOVEDIR : 0) < 0)
		return -1;
	if (put->staged)
		return renameat(put->dir_fd, put->staged, put->dir_fd, put->name);
	if (!put->mode)
		return 0;
	if (mkdirat(put->dir_fd, put->name, 0777) < 0)
		return -1;
	return hand_over(put, put->dir_fd, put->name);
}

int beneath_put_finish(struct beneath_put *put, struct stat *status, struct error *err)
{
	if (put->fd >= 0 && close(take_fd(&put->fd)) < 0)
		return fail_put(put, err);
	if (put->staged != put->name) {
		if (!is_as_expected(put))
			return BENEATH_REFUSED;
		if (swap(put) < 0)
			return errno == ENOTEMPTY || errno == EEXIST ? BENEATH_REFUSED
								     : fail_put(put, err);
	}
	put->staged = NULL;
	*status = (struct stat){ 0 };
	if (put->mode && fstatat(put->dir_fd, put->name, status, AT_SYMLINK_NOFOLLOW) < 0)
		return fail_put(put, err);
	return 0;
}

void beneath_put_close(struct beneath_put *put)
{
	if (put->staged)
		unlinkat(put->dir_fd, put->staged, 0);
	put->staged = NULL;
	drop_fd(&put->fd);
	drop_fd(&put->dir_fd);
}
