/*
 * path.c - errors, directories and entries for the file calls.
 */
#include "path.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "lib/guest_protocol.h"

static enum error_kind kind_of(int number)
{
	switch (number) {
	case ENOENT:
	case ENOTDIR:
		return ERR_NOT_FOUND;
	case EEXIST:
	case ENOTEMPTY:
		return ERR_CONFLICT;
	case ENOSPC:
	case EDQUOT:
		return ERR_NO_SPACE;
	case ENOMEM:
	case EMFILE:
	case ENFILE:
		return ERR_EXHAUSTED;
	case EINVAL:
	case EISDIR:
	case ELOOP:
	case ENAMETOOLONG:
	case ENXIO:
		return ERR_INVALID;
	default:
		return ERR_INTERNAL;
	}
}

int path_fail(struct error *err, const char *action, const char *path)
{
	fail_errno(err, "%s '%s'", action, path);
	err->kind = kind_of(errno);
	return -1;
}

int path_require_directory(const char *path, struct error *err)
{
	struct stat status;

	if (stat(path, &status) < 0)
		return path_fail(err, "find", path);
	return S_ISDIR(status.st_mode) ? 0
				       : fail(err, ERR_INVALID, "'%s' is not a directory", path);
}

char *path_join(const char *base, const char *name)
{
	bool bare = !*base || !*name || strcmp(base, "/") == 0;

	return xasprintf("%s%s%s", base, bare ? "" : "/", name);
}

int path_make_directory(const char *path, const struct account *owner)
{
	if (mkdir(path, 0755) < 0)
		return -1;
	/* Some file systems have no owners. */
	return lchown(path, owner->uid, owner->gid) < 0 && errno != EPERM ? -1 : 0;
}

int path_make_parents(const char *path, const struct account *owner, struct error *err)
{
	for (const char *end = path; (end = strchr(end + 1, '/'));) {
		AUTO_FREE char *parent = xmemdup(path, (size_t)(end - path));

		if (path_make_directory(parent, owner) == 0)
			continue;
		if (errno != EEXIST)
			return path_fail(err, "make the directory", parent);
		if (path_require_directory(parent, err) < 0)
			return -1;
	}
	return 0;
}

void path_list_attributes(const char *path, struct buf *names)
{
	ssize_t len = llistxattr(path, NULL, 0);

	if (len > 0)
		len = llistxattr(path, buf_reserve(names, (size_t)len), (size_t)len);
	names->len += (size_t)MAX(len, 0);
}

/* Appends "name=value" as a text, unless the value is not text. */
static bool add_pair(struct buf *items, const char *path, const char *attribute)
{
	ssize_t len = lgetxattr(path, attribute, NULL, 0);
	AUTO_FREE char *value = xcalloc((size_t)MAX(len, 0) + 1, 1);
	AUTO_FREE char *pair = NULL;

	if (len < 0 || lgetxattr(path, attribute, value, (size_t)len) != len ||
	    strlen(value) != (size_t)len)
		return false;
	pair = xasprintf("%s=%s", attribute + strlen(METADATA_PREFIX), value);
	buf_text(items, pair);
	return true;
}

static void add_metadata(struct buf *out, const char *path)
{
	AUTO_BUF struct buf names = { 0 }, items = { 0 };
	uint32_t count = 0;

	path_list_attributes(path, &names);
	for (size_t at = 0; at < names.len && items.len < METADATA_MAX;) {
		const char *name = (const char *)names.data + at;

		if (strncmp(name, METADATA_PREFIX, strlen(METADATA_PREFIX)) == 0)
			count += add_pair(&items, path, name);
		at += strlen(name) + 1;
	}
	buf_list(out, (struct text_list){ count, buf_reader(&items) });
}

/* Gives the link's final target and takes its mode, or gives its text if it leads nowhere. */
static void follow_link(const char *path, char target[PATH_MAX], mode_t *mode)
{
	struct stat status;
	ssize_t len;

	if (realpath(path, target) && stat(target, &status) == 0) {
		*mode = status.st_mode;
		return;
	}
	len = readlink(path, target, PATH_MAX - 1);
	target[MAX(len, 0)] = '\0';
}

uint64_t path_modified_ns(const struct stat *status)
{
	const struct timespec *time = &status->st_mtim;

	return time->tv_sec < 0 ? 0 : (uint64_t)time->tv_sec * 1000000000 + (uint64_t)time->tv_nsec;
}

int path_describe(struct buf *out, const char *path, const struct accounts *accounts,
		  struct error *err)
{
	struct account_name owner, group;
	char target[PATH_MAX] = "";
	struct stat status;
	bool is_link;

	if (lstat(path, &status) < 0)
		return path_fail(err, "find", path);
	is_link = S_ISLNK(status.st_mode);
	if (is_link)
		follow_link(path, target, &status.st_mode);
	owner = account_user_name(accounts, status.st_uid);
	group = account_group_name(accounts, status.st_gid);

	buf_text(out, path);
	buf_u32(out, status.st_mode);
	buf_u64(out, (uint64_t)status.st_size);
	buf_u64(out, path_modified_ns(&status));
	buf_text(out, owner.text);
	buf_text(out, group.text);
	buf_u8(out, is_link);
	buf_text(out, target);
	add_metadata(out, is_link && !S_ISLNK(status.st_mode) ? target : path);
	return 0;
}

int path_add_entry(struct buf *out, const char *path, const struct accounts *accounts,
		   struct error *err)
{
	size_t begun = frame_begin(out, FRAME_ENTRY);

	if (path_describe(out, path, accounts, err) < 0) {
		out->len = begun;
		return -1;
	}
	frame_end(out, begun);
	return 0;
}

int path_add_only_entry(struct buf *out, const char *path, struct error *err)
{
	AUTO_ACCOUNTS struct accounts accounts = { 0 };

	accounts_load(&accounts);
	return path_add_entry(out, path, &accounts, err);
}
