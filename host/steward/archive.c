/*
 * archive.c - records of a fixed head and some bytes.
 * Runs in: steward. Trusts: nothing in a stream. It makes only directories and plain files, and
 * only at paths of plain names, so nothing can lead out of the tree.
 */
#include "archive.h"

#include <errno.h>
#include <ftw.h>
#include <search.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "lib/file.h"
#include "lib/steward_protocol.h"

#define PIECE_MAX MIB
#define PATH_LEN_MAX 255
#define FILE_LEN_MAX (1ULL << 46)
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./"

/* These numbers are stored. */
enum { RECORD_FOLDER = 1, RECORD_FILE, RECORD_PIECE, RECORD_MARK, RECORD_LINK, RECORD_END };

struct record {
	uint32_t kind, len;
	uint64_t number;
};

struct original {
	ino_t inode;
	char path[];
};

static struct {
	int fd;
	size_t top_len;
	void *originals; /* of the files with several names */
	struct error *err;
} writing;

static int put(uint32_t kind, uint64_t number, const void *bytes, size_t len)
{
	const struct record record = { kind, (uint32_t)len, number };

	if (fd_write(writing.fd, &record, sizeof(record)) < 0 ||
	    fd_write(writing.fd, bytes, len) < 0)
		return fail_errno(writing.err, "send the backup");
	return 0;
}

/* One that no row names may still be growing. */
static int put_pieces(int fd, off_t end, const char *name)
{
	AUTO_FREE uint8_t *piece = xcalloc(PIECE_MAX, 1);

	for (off_t at = 0; (at = lseek(fd, at, SEEK_DATA)) >= 0;) {
		const off_t hole = lseek(fd, at, SEEK_HOLE);
		const size_t len = MIN((size_t)(MIN(hole, end) - at), PIECE_MAX);

		if (at >= end)
			return 0;
		if (hole < 0 || fd_read_at(fd, piece, len, (uint64_t)at) < 0)
			return fail_errno(writing.err, "read %s", name);
		if (put(RECORD_PIECE, (uint64_t)at, piece, len) < 0)
			return -1;
		at += (off_t)len;
	}
	return errno == ENXIO ? 0 : fail_errno(writing.err, "read %s", name);
}

static int compare_inodes(const void *a, const void *b)
{
	const ino_t left = ((const struct original *)a)->inode;
	const ino_t right = ((const struct original *)b)->inode;

	return (left > right) - (left < right);
}

/* Gives the name under which it has gone already, or NULL. */
static const char *find_original(const char *name, ino_t inode)
{
	struct original *fresh = xcalloc(1, sizeof(*fresh) + strlen(name) + 1), **found;

	fresh->inode = inode;
	memcpy(fresh->path, name, strlen(name) + 1);
	found = tsearch(fresh, &writing.originals, compare_inodes);
	if (found && *found == fresh)
		return NULL;
	free(fresh);
	return found ? (*found)->path : NULL;
}

static int put_file(const char *path, const char *name, const struct stat *status)
{
	const char *original = status->st_nlink > 1 ? find_original(name, status->st_ino) : NULL;
	AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
	AUTO_FREE char *both = original ? xasprintf("%s\n%s", name, original) : NULL;

	if (both)
		return put(RECORD_LINK, 0, both, strlen(both));
	if (fd < 0)
		return fail_errno(writing.err, "open %s", name);
	if (put(RECORD_FILE, (uint64_t)status->st_size, name, strlen(name)) < 0 ||
	    (fgetxattr(fd, BUILTIN_MARK, NULL, 0) >= 0 && put(RECORD_MARK, 0, "", 0) < 0))
		return -1;
	return put_pieces(fd, status->st_size, name);
}

static int put_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	const char *name = path + writing.top_len + 1;

	if (place->level == 0)
		return 0;
	if (kind == FTW_D)
		return put(RECORD_FOLDER, 0, name, strlen(name));
	if (kind != FTW_F || !S_ISREG(status->st_mode))
		return fail(writing.err, ERR_INTERNAL, "%s is not a plain file", name);
	return put_file(path, name, status);
}

int archive_write(const char *top, int out_fd, struct error *err)
{
	int result;

	writing.fd = out_fd;
	writing.top_len = strlen(top);
	writing.err = err;
	error_set(err, ERR_INTERNAL, "%s cannot be read", top);
	result = nftw(top, put_entry, 8, FTW_PHYS);
	tdestroy(writing.originals, free);
	writing.originals = NULL;
	return result ? -1 : put(RECORD_END, 0, "", 0);
}

struct reading {
	int top_fd, file_fd;
	uint64_t file_len;
	char bytes[PIECE_MAX + 1];
};

static bool is_plain_path(const char *path)
{
	const size_t len = strlen(path);

	return len && len <= PATH_LEN_MAX && strspn(path, NAME_CHARACTERS) == len && *path != '.' &&
	       *path != '/' && !strstr(path, "/.");
}

/* Gives 1 for a record that makes no sense, and -1 with errno. */
static int take_entry(struct reading *in, const struct record *record)
{
	char *original = in->bytes;
	const bool is_text = strlen(in->bytes) == record->len;
	const char *path = strsep(&original, "\n");

	drop_fd(&in->file_fd);
	if (!is_text || !is_plain_path(path) || record->number > FILE_LEN_MAX ||
	    (record->kind == RECORD_LINK ? !original || !is_plain_path(original)
					 : original != NULL))
		return 1;
	if (record->kind == RECORD_FOLDER)
		return mkdirat(in->top_fd, path, 0700);
	if (record->kind == RECORD_LINK)
		return linkat(in->top_fd, original, in->top_fd, path, 0);
	in->file_fd = openat(in->top_fd, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	in->file_len = record->number;
	return in->file_fd < 0 ? -1 : ftruncate(in->file_fd, (off_t)in->file_len);
}

static int take(struct reading *in, const struct record *record)
{
	switch (record->kind) {
	case RECORD_FOLDER:
	case RECORD_FILE:
	case RECORD_LINK:
		return take_entry(in, record);
	case RECORD_MARK:
		return in->file_fd < 0 ? 1 : fsetxattr(in->file_fd, BUILTIN_MARK, "", 0, 0);
	case RECORD_PIECE:
		if (in->file_fd < 0 || record->len > in->file_len ||
		    record->number > in->file_len - record->len)
			return 1;
		return fd_write_at(in->file_fd, in->bytes, record->len, record->number);
	default:
		return record->kind != RECORD_END;
	}
}

static int take_all(struct reading *in, int in_fd, struct error *err)
{
	for (struct record record = { 0 }; record.kind != RECORD_END;) {
		int result;

		if (fd_read(in_fd, &record, sizeof(record)) < 0 ||
		    (record.len <= PIECE_MAX && fd_read(in_fd, in->bytes, record.len) < 0))
			return fail(err, ERR_UNAVAILABLE, "the backup is cut short");
		in->bytes[MIN(record.len, PIECE_MAX)] = '\0';
		result = record.len > PIECE_MAX ? 1 : take(in, &record);
		if (result < 0 && errno == ENOSPC)
			return fail(err, ERR_EXHAUSTED, "the backup does not fit on the data disk");
		if (result)
			return result > 0 ? fail(err, ERR_INVALID, "the backup is malformed")
					  : fail_errno(err, "unpack the backup");
	}
	return 0;
}

int archive_read(int in_fd, int top_fd, struct error *err)
{
	AUTO_FREE struct reading *in = xcalloc(1, sizeof(*in));
	int result;

	in->top_fd = top_fd;
	in->file_fd = -1;
	result = take_all(in, in_fd, err);
	drop_fd(&in->file_fd);
	return result;
}
