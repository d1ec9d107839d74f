/*
 * place.c - each item takes the place of what was at its path, except that directories merge.
 * Links on the way to it are followed, as they are inside a container.
 */
#include "place.h"

#include <errno.h>
#include <string.h>

#include "lib/file.h"
#include "path.h"

struct item {
	const char *path, *link;
	mode_t mode;
	int64_t modified_s;
};

struct placing {
	const struct account *owner;
	struct buf current; /* the last ITEM's payload, into which `item` points */
	struct item item;
	int fd; /* its file, while content may come */
	struct buf directories; /* their ITEMs' payloads: a time is set once the entries are in */
};

static struct item read_item(struct reader *r)
{
	struct item item = { .path = reader_text(r) };

	item.mode = reader_u32(r);
	item.modified_s = (int64_t)reader_u64(r);
	item.link = reader_text(r);
	return item;
}

static int set_time(const struct item *item, struct error *err)
{
	const struct timespec times[2] = { { item->modified_s, 0 }, { item->modified_s, 0 } };

	if (utimensat(AT_FDCWD, item->path, times, AT_SYMLINK_NOFOLLOW) < 0)
		return path_fail(err, "set the time of", item->path);
	return 0;
}

/* In this order, since a change of owner clears the set-id bits. */
static int set_attributes(const struct placing *placing, struct error *err)
{
	const struct item *item = &placing->item;

	if (lchown(item->path, placing->owner->uid, placing->owner->gid) < 0 ||
	    (!S_ISLNK(item->mode) && chmod(item->path, item->mode & 07777) < 0))
		return path_fail(err, "set the owner and mode of", item->path);
	return S_ISDIR(item->mode) ? 0 : set_time(item, err);
}

/* Gives -1 with errno. */
static int create(struct placing *placing)
{
	const struct item *item = &placing->item;

	if (S_ISDIR(item->mode))
		return mkdir(item->path, 0700);
	if (S_ISLNK(item->mode))
		return symlink(item->link, item->path);
	if (S_ISFIFO(item->mode))
		return mkfifo(item->path, 0600);
	if (*item->link)
		return link(item->link, item->path);
	return placing->fd = open(item->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

static int replace(struct placing *placing, struct error *err)
{
	const struct item *item = &placing->item;

	if (unlink(item->path) == 0)
		return create(placing) < 0 ? path_fail(err, "make", item->path) : 0;
	if (errno == EISDIR)
		return fail(err, ERR_INVALID, "'%s' is a directory, so a file cannot replace it",
			    item->path);
	/* Such as /etc/hosts, which is a mount. */
	if (errno == EBUSY && S_ISREG(item->mode) && !*item->link)
		placing->fd = open(item->path, O_WRONLY | O_TRUNC | O_CLOEXEC);
	return placing->fd < 0 ? path_fail(err, "replace", item->path) : 0;
}

static int make(struct placing *placing, struct error *err)
{
	const struct item *item = &placing->item;

	if (create(placing) >= 0)
		return 0;
	if (errno == EEXIST)
		return S_ISDIR(item->mode) ? path_require_directory(item->path, err)
					   : replace(placing, err);
	if (path_make_parents(item->path, placing->owner, err) < 0)
		return -1;
	return create(placing) < 0 ? path_fail(err, "make", item->path) : 0;
}

static int begin_item(struct placing *placing, const struct frame *frame, struct error *err)
{
	const struct item *item = &placing->item;
	struct stat status;
	struct reader r;

	placing->current.len = 0;
	buf_add(&placing->current, frame->payload.at, frame->payload.left);
	r = buf_reader(&placing->current);
	placing->item = read_item(&r);
	if (!reader_done(&r) || item->path[0] != '/' ||
	    !(S_ISREG(item->mode) || S_ISDIR(item->mode) || S_ISLNK(item->mode) ||
	      S_ISFIFO(item->mode)))
		return fail(err, ERR_INVALID, "an item to place is malformed");
	if (make(placing, err) < 0)
		return -1;
	if (S_ISDIR(item->mode)) {
		/* A link such as /bin leads to a directory that is not ours to change. */
		if (lstat(item->path, &status) == 0 && S_ISLNK(status.st_mode))
			return 0;
		buf_add(&placing->directories, placing->current.data, placing->current.len);
	}
	/* A further name shares its file's attributes, and a new file gets its own when it ends. */
	return S_ISREG(item->mode) ? 0 : set_attributes(placing, err);
}

static int end_item(struct placing *placing, struct error *err)
{
	if (placing->fd < 0)
		return 0;
	if (close(take_fd(&placing->fd)) < 0)
		return path_fail(err, "write", placing->item.path);
	return set_attributes(placing, err);
}

static int date_directories(const struct placing *placing, struct error *err)
{
	for (struct reader r = buf_reader(&placing->directories); r.left;) {
		const struct item item = read_item(&r);

		if (set_time(&item, err) < 0)
			return -1;
	}
	return 0;
}

static int receive_items(struct worker *worker, struct placing *placing, struct error *err)
{
	for (struct frame frame; worker_receive(worker, &frame, err) == 0;) {
		if (frame.type == FRAME_DATA && placing->fd >= 0) {
			if (fd_write(placing->fd, frame.payload.at, frame.payload.left) < 0)
				return path_fail(err, "write", placing->item.path);
			continue;
		}
		if (frame.type != FRAME_ITEM && frame.type != FRAME_END)
			return fail(err, ERR_INVALID, "frame type %u is out of place", frame.type);
		if (end_item(placing, err) < 0)
			return -1;
		if (frame.type == FRAME_END)
			return date_directories(placing, err);
		if (begin_item(placing, &frame, err) < 0)
			return -1;
	}
	return -1;
}

int place_serve(struct worker *worker, struct error *err)
{
	struct placing placing = { .owner = &worker->scope.account, .fd = -1 };
	AUTO_FREE char *inside = xasprintf("%s/.", worker->path);
	int result;

	if (request_check(&worker->request, err) < 0 ||
	    path_make_parents(inside, placing.owner, err) < 0)
		return -1;
	result = receive_items(worker, &placing, err);
	drop_fd(&placing.fd);
	buf_free(&placing.current);
	buf_free(&placing.directories);
	if (result == 0)
		frame_add(&worker->out, FRAME_OK, NULL, 0);
	return result;
}
