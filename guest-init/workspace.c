/*
 * workspace.c - answers the requests of workspace_protocol.h. It decides nothing: the client knows
 * what is ignored and what has changed.
 * Trusts: nothing to stay as it was, since commands change the tree meanwhile.
 */
#include "workspace.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include "lib/beneath.h"
#include "lib/file.h"
#include "lib/workspace_protocol.h"
#include "path.h"
#include "walk.h"

#define TICK_MS 50 /* well over that of the kernel's coarse clock */

static int flush_if_full(struct worker *worker, struct error *err)
{
	return worker->out.len >= FRAME_DATA_MAX ? worker_flush(worker, err) : 0;
}

/* Answers go in batches, but none is held back while we wait. */
static int receive(struct worker *worker, struct frame *frame, struct error *err)
{
	const struct buf *in = &worker->stream.in;
	const struct buf rest = { .data = in->data + worker->delivered,
				  .len = in->len - worker->delivered };

	if (worker->out.len && frame_parse(&rest, frame, err) <= 0 && worker_flush(worker, err) < 0)
		return -1;
	return worker_receive(worker, frame, err);
}

static void add_stamp(struct buf *out, const struct stat *status)
{
	const size_t begun = workspace_frame_begin(out, WORKSPACE_STAMP);
	const struct stamp stamp = stamp_of(status, TICK_MS);

	stamp_write(out, &stamp);
	frame_end(out, begun);
}

/* An entry that goes meanwhile is left out. */
static int add_entry(struct buf *out, int dir_fd, const char *name)
{
	char link[PATH_MAX];
	struct stat status;
	struct stamp stamp;
	ssize_t len = 0;
	size_t begun;

	if (fstatat(dir_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
	    (S_ISLNK(status.st_mode) &&
	     (len = readlinkat(dir_fd, name, link, sizeof(link) - 1)) < 0))
		return errno == ENOENT ? 0 : -1;
	link[len] = '\0';
	stamp = stamp_of(&status, TICK_MS);
	begun = workspace_frame_begin(out, WORKSPACE_ENTRY);
	buf_text(out, name);
	stamp_write(out, &stamp);
	buf_text(out, link);
	frame_end(out, begun);
	return 0;
}

static int add_entries(struct worker *worker, DIR *dir, int dir_fd, const char *path,
		       struct error *err)
{
	unsigned char type;
	const char *name;
	int found;

	while ((found = walk_read_entry(dir, &name, &type)) > 0) {
		if (add_entry(&worker->out, dir_fd, name) < 0)
			return path_fail(err, "list", path);
		if (flush_if_full(worker, err) < 0)
			return -1;
	}
	return found < 0 ? path_fail(err, "list", path) : 0;
}

static int list(struct worker *worker, int root_fd, const char *path, struct error *err)
{
	AUTO_FD int fd = beneath_open(root_fd, path, O_DIRECTORY);
	DIR *dir = fd < 0 ? NULL : fdopendir(fd);
	int result;

	if (!dir)
		return beneath_is_absent(errno) ? 0 : path_fail(err, "open", path);
	result = add_entries(worker, dir, take_fd(&fd), path, err);
	closedir(dir);
	return result;
}

/* A file that grows meanwhile is sent at the size of its stamp, which then no longer holds. */
static int send_file(struct worker *worker, int root_fd, const char *path, struct error *err)
{
	AUTO_FD int fd = beneath_open(root_fd, path, 0);
	struct buf *out = &worker->out;
	struct stat status = { 0 };

	if (fd < 0 ? !beneath_is_absent(errno) : fstat(fd, &status) < 0)
		return path_fail(err, "open", path);
	if (!S_ISREG(status.st_mode))
		status = (struct stat){ 0 };
	add_stamp(out, &status);
	for (size_t left = (size_t)status.st_size; left;) {
		const size_t begun = frame_begin(out, FRAME_DATA), want = MIN(left, FRAME_DATA_MAX);
		const ssize_t len = read(fd, buf_reserve(out, want), want);

		if (len <= 0) {
			out->len = begun;
			return len < 0 ? path_fail(err, "read", path) : 0;
		}
		out->len += (size_t)len;
		left -= (size_t)len;
		frame_end(out, begun);
		if (flush_if_full(worker, err) < 0)
			return -1;
	}
	return 0;
}

/* With an `fd` of -1 the content is dropped. */
static int receive_content(struct worker *worker, int fd, const char *path, struct error *err)
{
	for (struct frame frame; receive(worker, &frame, err) == 0;) {
		if (frame.type == FRAME_END)
			return 0;
		if (frame.type != FRAME_DATA)
			return fail(err, ERR_INVALID, "frame type %u is out of place", frame.type);
		if (fd >= 0 && fd_write(fd, frame.payload.at, frame.payload.left) < 0)
			return path_fail(err, "write", path);
	}
	return -1;
}

/* A file that replaces another is dated now, so that whatever was built from that one is stale. */
static void date_if_new(const struct beneath_put *put, uint64_t modified_ns)
{
	const struct timespec time = { (time_t)(modified_ns / 1000000000),
				       (long)(modified_ns % 1000000000) };

	if (put->fd >= 0 && !put->expected.mode)
		futimens(put->fd, (const struct timespec[]){ time, time });
}

static int put_entry(struct worker *worker, int root_fd, const char *path, struct frame *request,
		     struct error *err)
{
	const struct account *owner = &worker->scope.account;
	AUTO_PUT struct beneath_put put = { root_fd,	       path,
					    .uid = owner->uid, .gid = owner->gid,
					    .in_place = true,  .fd = -1,
					    .dir_fd = -1 };
	struct stat status;
	uint64_t modified_ns;
	int result;

	put.expected = stamp_read(&request->payload);
	put.mode = reader_u32(&request->payload);
	modified_ns = reader_u64(&request->payload);
	put.link = reader_text(&request->payload);
	if (request_check(request, err) < 0)
		return -1;
	result = beneath_put_begin(&put, err);
	if (result < 0 || (S_ISREG(put.mode) && receive_content(worker, put.fd, path, err) < 0))
		return -1;
	date_if_new(&put, modified_ns);
	if (result == 0)
		result = beneath_put_finish(&put, &status, err);
	if (result == 0)
		add_stamp(&worker->out, &status);
	if (result == BENEATH_REFUSED)
		frame_end(&worker->out, workspace_frame_begin(&worker->out, WORKSPACE_REFUSED));
	return MIN(result, 0);
}

/* A mark is a link, whose text is its value. */
static int mark(struct worker *worker, const char *name, struct frame *request, struct error *err)
{
	const char *value = reader_text(&request->payload), *last = strrchr(worker->path, '/') + 1;
	AUTO_FREE char *path =
		xasprintf("%.*s.%s-%s", (int)(last - worker->path), worker->path, last, name);
	char text[NAME_MAX + 1];
	size_t begun;
	ssize_t len;

	if (request_check(request, err) < 0)
		return -1;
	if (!beneath_is_name(name))
		return fail(err, ERR_INVALID, "a mark's name is malformed");
	if (*value && ((unlink(path) < 0 && errno != ENOENT) || symlink(value, path) < 0))
		return path_fail(err, "write", path);
	len = readlink(path, text, sizeof(text) - 1);
	text[MAX(len, 0)] = '\0';
	begun = workspace_frame_begin(&worker->out, WORKSPACE_MARKED);
	buf_text(&worker->out, text);
	frame_end(&worker->out, begun);
	return 0;
}

static int answer(struct worker *worker, int root_fd, struct frame *request, struct error *err)
{
	AUTO_FREE char *path = xstrdup(reader_text(&request->payload)); /* outlives the frame */
	const bool lists = workspace_frame_is(request, WORKSPACE_LIST);

	if (workspace_frame_is(request, WORKSPACE_PUT))
		return put_entry(worker, root_fd, path, request, err);
	if (workspace_frame_is(request, WORKSPACE_MARK))
		return mark(worker, path, request, err);
	if (!lists && !workspace_frame_is(request, WORKSPACE_READ))
		return fail(err, ERR_UNSUPPORTED, "request %u is unknown to this guest",
			    request->type);
	if (request_check(request, err) < 0 ||
	    (lists ? list : send_file)(worker, root_fd, path, err) < 0)
		return -1;
	frame_add(&worker->out, FRAME_END, NULL, 0);
	return 0;
}

/* One that a template has made, as its working directory, is root's. */
static int open_root(struct worker *worker, struct error *err)
{
	const struct account *owner = &worker->scope.account;
	AUTO_FREE char *inside = xasprintf("%s/.", worker->path);
	AUTO_FD int fd = -1;
	struct stat status;

	if (path_make_parents(inside, owner, err) < 0)
		return -1;
	fd = open(worker->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &status) < 0 ||
	    (status.st_uid == 0 && fchown(fd, owner->uid, owner->gid) < 0))
		return path_fail(err, "open", worker->path);
	return take_fd(&fd);
}

int workspace_serve(struct worker *worker, struct error *err)
{
	AUTO_FD int root_fd =
		request_check(&worker->request, err) < 0 ? -1 : open_root(worker, err);

	if (root_fd < 0)
		return -1;
	frame_add(&worker->out, FRAME_OK, NULL, 0);
	for (struct frame request; receive(worker, &request, err) == 0;)
		if (answer(worker, root_fd, &request, err) < 0 || flush_if_full(worker, err) < 0)
			break;
	return -1; /* the client ends the call by closing it */
}
