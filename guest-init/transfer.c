/*
 * transfer.c - READ and WRITE. Only regular files: a FIFO or a device might never end.
 */
#include "transfer.h"

#include <errno.h>
#include <string.h>
#include <sys/xattr.h>

#include "lib/file.h"
#include "path.h"

static int check_regular(const char *path, const struct stat *status, struct error *err)
{
	if (S_ISDIR(status->st_mode))
		return fail(err, ERR_INVALID, "'%s' is a directory", path);
	if (!S_ISREG(status->st_mode))
		return fail(err, ERR_INVALID, "'%s' is not a regular file", path);
	return 0;
}

/* Looks first, since merely opening a device can act on it; then again, at what was opened. */
static int open_regular(const char *path, int flags, struct stat *status, struct error *err)
{
	AUTO_FD int fd = -1;

	if (stat(path, status) == 0 && check_regular(path, status, err) < 0)
		return -1;
	fd = open(path, flags | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0666);
	if (fd < 0 || fstat(fd, status) < 0)
		return path_fail(err, "open", path);
	return check_regular(path, status, err) < 0 ? -1 : take_fd(&fd);
}

/* Reads to the end of the file rather than to its size, which is 0 under /proc. */
static int send_content(struct worker *worker, int fd, uint64_t left, struct error *err)
{
	struct buf *out = &worker->out;

	while (left > 0) {
		size_t want = MIN(left, FRAME_DATA_MAX);
		size_t begun = frame_begin(out, FRAME_DATA);
		ssize_t got = read(fd, buf_reserve(out, want), want);

		if (got <= 0) {
			out->len = begun;
			return got < 0 && errno != EAGAIN ? path_fail(err, "read", worker->path)
							  : 0;
		}
		out->len += (size_t)got;
		left -= (uint64_t)got;
		frame_end(out, begun);
		if (out->len >= FRAME_DATA_MAX && worker_flush(worker, err) < 0)
			return -1;
	}
	return 0;
}

int transfer_read(struct worker *worker, struct error *err)
{
	int64_t offset = (int64_t)reader_u64(&worker->request.payload);
	uint64_t length = reader_u64(&worker->request.payload);
	AUTO_FD int fd = -1;
	struct stat status;
	size_t begun;

	if (request_check(&worker->request, err) < 0)
		return -1;
	fd = open_regular(worker->path, O_RDONLY, &status, err);
	if (fd < 0)
		return -1;
	if (offset < 0)
		offset = MAX(status.st_size + offset, 0);
	if (status.st_size > 0)
		offset = MIN(offset, status.st_size);
	if (offset > 0 && lseek(fd, offset, SEEK_SET) < 0)
		return path_fail(err, "seek in", worker->path);

	begun = frame_begin(&worker->out, FRAME_OPENED);
	buf_u64(&worker->out, (uint64_t)status.st_size);
	buf_u64(&worker->out, path_modified_ns(&status));
	frame_end(&worker->out, begun);
	if (send_content(worker, fd, length, err) < 0)
		return -1;
	frame_add(&worker->out, FRAME_END, NULL, 0);
	return 0;
}

static int check_metadata(struct text_list metadata, struct error *err)
{
	const size_t name_max = 255 - strlen(METADATA_PREFIX);

	for (uint32_t i = 0; i < metadata.count; i++) {
		const char *pair = reader_text(&metadata.items);
		size_t len = strcspn(pair, "=");

		if (len == 0 || len > name_max || !pair[len])
			return fail(err, ERR_INVALID, "a metadata name must have 1 to %zu bytes",
				    name_max);
	}
	return 0;
}

static int clear_metadata(int fd)
{
	ssize_t len = flistxattr(fd, NULL, 0);
	AUTO_FREE char *names = xcalloc((size_t)MAX(len, 0) + 1, 1);

	if (len > 0)
		len = flistxattr(fd, names, (size_t)len);
	for (const char *name = names; name < names + MAX(len, 0); name += strlen(name) + 1)
		if (strncmp(name, METADATA_PREFIX, strlen(METADATA_PREFIX)) == 0 &&
		    fremovexattr(fd, name) < 0 && errno != ENODATA)
			return -1;
	return 0;
}

/* New content has new metadata, or none. */
static int replace_metadata(int fd, const char *path, struct text_list metadata, struct error *err)
{
	if (clear_metadata(fd) < 0)
		return path_fail(err, "clear the metadata of", path);
	for (uint32_t i = 0; i < metadata.count; i++) {
		const char *pair = reader_text(&metadata.items);
		size_t len = strcspn(pair, "=");
		AUTO_FREE char *name = xasprintf(METADATA_PREFIX "%.*s", (int)len, pair);
		const char *value = pair + len + 1;

		if (fsetxattr(fd, name, value, strlen(value), 0) < 0)
			return path_fail(err, "store the metadata of", path);
	}
	return 0;
}

static int receive_content(struct worker *worker, int fd, struct error *err)
{
	for (struct frame frame; worker_receive(worker, &frame, err) == 0;) {
		if (frame.type == FRAME_END)
			return 0;
		if (frame.type != FRAME_DATA)
			return fail(err, ERR_INVALID, "frame type %u is not file data", frame.type);
		if (fd_write(fd, frame.payload.at, frame.payload.left) < 0)
			return path_fail(err, "write", worker->path);
	}
	return -1;
}

static int store(struct worker *worker, struct text_list metadata, struct error *err)
{
	const struct account *owner = &worker->scope.account;
	struct stat status;
	AUTO_FD int fd = open_regular(worker->path, O_WRONLY | O_CREAT | O_TRUNC, &status, err);

	if (fd < 0)
		return -1;
	/* Some file systems have no owners. */
	if ((status.st_uid != owner->uid || status.st_gid != owner->gid) &&
	    fchown(fd, owner->uid, owner->gid) < 0 && errno != EPERM)
		return path_fail(err, "hand over", worker->path);
	if (replace_metadata(fd, worker->path, metadata, err) < 0 ||
	    receive_content(worker, fd, err) < 0)
		return -1;
	return close(take_fd(&fd)) < 0 ? path_fail(err, "write", worker->path) : 0;
}

int transfer_write(struct worker *worker, struct error *err)
{
	struct text_list metadata = reader_list(&worker->request.payload);
	struct stat status;
	bool is_new;

	if (request_check(&worker->request, err) < 0 || check_metadata(metadata, err) < 0)
		return -1;
	is_new = lstat(worker->path, &status) < 0;
	if (is_new && path_make_parents(worker->path, &worker->scope.account, err) < 0)
		return -1;
	if (store(worker, metadata, err) == 0)
		return path_add_only_entry(&worker->out, worker->path, err);
	/* Half a file would pass for a whole one, and may be what filled the disk. */
	if (is_new)
		unlink(worker->path);
	return -1;
}
