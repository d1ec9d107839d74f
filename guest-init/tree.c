/*
 * tree.c - walks the overlay with nothing mounted on it. The grafts are put back, and where
 * guest-init has added something, the image's own entry stands, if it has one.
 */
#include "tree.h"

#include <errno.h>
#include <search.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#include "lib/file.h"
#include "path.h"
#include "root.h"
#include "trust.h"
#include "walk.h"
#include "worker.h"

#define BLOCK_LEN 512 /* of st_blocks */
#define LINK_MAX_LEN 4096

struct tree {
	struct worker *worker;
	struct root_layers layers;
	void *first_names; /* a search tree of struct first_name */
};

/* Of a file that has several. */
struct first_name {
	dev_t device;
	ino_t inode;
	char path[];
};

struct node {
	int dir_fd;
	const char *name, *path; /* to find it by, and to report it as */
	struct stat status;
};

struct extent {
	uint64_t offset, len;
};

static int compare_files(const void *left, const void *right)
{
	const struct first_name *a = left, *b = right;

	if (a->device != b->device)
		return a->device < b->device ? -1 : 1;
	return a->inode < b->inode ? -1 : a->inode > b->inode;
}

/* The path under which this file has been sent already, or "". */
static const char *earlier_name(struct tree *tree, const struct node *node)
{
	struct first_name *name, *const *found;

	if (!S_ISREG(node->status.st_mode) || node->status.st_nlink < 2)
		return "";
	name = xcalloc(1, sizeof(*name) + strlen(node->path) + 1);
	name->device = node->status.st_dev;
	name->inode = node->status.st_ino;
	memcpy(name->path, node->path, strlen(node->path) + 1);
	found = tsearch(name, &tree->first_names, compare_files);
	if (found && *found == name)
		return "";
	free(name);
	return found ? (*found)->path : "";
}

static int add_attributes(struct buf *out, const struct node *node, struct error *err)
{
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d/%s", node->dir_fd, node->name);
	AUTO_BUF struct buf names = { 0 }, items = { 0 }, value = { 0 };
	uint32_t count = 0;

	path_list_attributes(path, &names);
	for (size_t at = 0; at < names.len; count++) {
		const char *name = (const char *)names.data + at;
		ssize_t len =
			lgetxattr(path, name, buf_reserve(&value, METADATA_MAX), METADATA_MAX);

		if (len < 0)
			return path_fail(err, "read the attributes of", node->path);
		buf_text(&items, name);
		buf_u32(&items, (uint32_t)len);
		buf_add(&items, value.data, (size_t)len);
		at += strlen(name) + 1;
	}
	buf_u32(out, count);
	buf_add(out, items.data, items.len);
	return 0;
}

/* The last extent that there is room for runs to the end, holes and all. */
static void find_extents(int fd, const struct stat *status, struct buf *extents)
{
	const off_t size = status->st_size;
	const bool is_sparse = status->st_blocks * BLOCK_LEN < size;

	for (off_t at = 0, count = 1; at < size; count++) {
		off_t start = is_sparse ? lseek(fd, at, SEEK_DATA) : at, end = -1;

		if (start < 0 && errno == ENXIO)
			return;
		start = MAX(start, at);
		if (is_sparse && count < NODE_EXTENTS_MAX)
			end = lseek(fd, start, SEEK_HOLE);
		at = end > start ? MIN(end, size) : size;
		buf_u64(extents, (uint64_t)start);
		buf_u64(extents, (uint64_t)(at - start));
	}
}

static int add_node(struct buf *out, const struct node *node, const char *link,
		    const struct buf *extents, struct error *err)
{
	const struct stat *status = &node->status;
	const size_t begun = frame_begin(out, FRAME_NODE);

	buf_text(out, node->path);
	buf_u32(out, status->st_mode);
	buf_u32(out, status->st_uid);
	buf_u32(out, status->st_gid);
	buf_u64(out, (uint64_t)status->st_mtim.tv_sec);
	buf_u32(out, (uint32_t)status->st_mtim.tv_nsec);
	buf_u64(out, S_ISREG(status->st_mode) && !*link ? (uint64_t)status->st_size : 0);
	buf_u32(out, major(status->st_rdev));
	buf_u32(out, minor(status->st_rdev));
	buf_text(out, link);
	if (add_attributes(out, node, err) < 0) {
		out->len = begun;
		return -1;
	}
	buf_u32(out, (uint32_t)(extents->len / sizeof(struct extent)));
	buf_add(out, extents->data, extents->len);
	frame_end(out, begun);
	return 0;
}

static int flush_if_full(struct worker *worker, struct error *err)
{
	return worker->out.len >= FRAME_DATA_MAX ? worker_flush(worker, err) : 0;
}

static int send_extent(struct worker *worker, int fd, struct extent extent, const char *path,
		       struct error *err)
{
	struct buf *out = &worker->out;

	while (extent.len) {
		const size_t len = MIN(extent.len, FRAME_DATA_MAX);
		const size_t begun = frame_begin(out, FRAME_DATA);

		if (fd_read_at(fd, buf_reserve(out, len), len, extent.offset) < 0) {
			out->len = begun;
			return path_fail(err, "read", path);
		}
		out->len += len;
		frame_end(out, begun);
		extent.offset += len;
		extent.len -= len;
		if (flush_if_full(worker, err) < 0)
			return -1;
	}
	return 0;
}

static int send_file(struct worker *worker, const struct node *node, struct error *err)
{
	AUTO_FD int fd = openat(node->dir_fd, node->name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	AUTO_BUF struct buf extents = { 0 };

	if (fd < 0)
		return path_fail(err, "open", node->path);
	find_extents(fd, &node->status, &extents);
	if (add_node(&worker->out, node, "", &extents, err) < 0)
		return -1;
	for (struct reader r = buf_reader(&extents); r.left;) {
		struct extent extent = { .offset = reader_u64(&r) };

		extent.len = reader_u64(&r);
		if (send_extent(worker, fd, extent, node->path, err) < 0)
			return -1;
	}
	return 0;
}

/* Sends nothing for a socket, which means nothing without its process, or if there is no entry. */
static int send_node(struct tree *tree, struct node *node, struct error *err)
{
	const struct buf no_extents = { 0 };
	char text[LINK_MAX_LEN];
	const char *link;

	if (fstatat(node->dir_fd, node->name, &node->status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT || errno == ENOTDIR ? 0 : path_fail(err, "find", node->path);
	if (S_ISSOCK(node->status.st_mode))
		return 0;
	link = earlier_name(tree, node);
	if (S_ISREG(node->status.st_mode) && !*link && node->status.st_size)
		return send_file(tree->worker, node, err);
	if (S_ISLNK(node->status.st_mode)) {
		ssize_t len = readlinkat(node->dir_fd, node->name, text, sizeof(text) - 1);

		if (len < 0)
			return path_fail(err, "read the link", node->path);
		text[len] = '\0';
		link = text;
	}
	return add_node(&tree->worker->out, node, link, &no_extents, err);
}

static bool is_addition(const struct root_layers *layers, const char *path)
{
	for (size_t i = 0; i < ROOT_ADDITIONS_MAX && layers->additions[i]; i++)
		if (strcmp(layers->additions[i], path) == 0)
			return true;
	return false;
}

static int visit(struct tree *tree, struct walk *walk, struct error *err)
{
	const struct root_layers *layers = &tree->layers;
	struct node node = { walk->dir_fd, walk->name, .path = walk->relative - 1 };

	if (is_addition(layers, node.path)) {
		node.dir_fd = layers->image_fd;
		node.name = walk->relative;
		return send_node(tree, &node, err);
	}
	for (size_t i = 0; i < ROOT_GRAFT_COUNT; i++) {
		if (layers->grafts[i].fd < 0 || strcmp(layers->grafts[i].path, node.path) != 0)
			continue;
		node.dir_fd = layers->grafts[i].fd;
		node.name = ".";
		return send_node(tree, &node, err) < 0 ? -1
						       : walk_enter_other(walk, node.dir_fd, err);
	}
	if (send_node(tree, &node, err) < 0)
		return -1;
	return walk->is_dir ? walk_enter(walk, err) : 0;
}

static int send_tree(struct tree *tree, struct error *err)
{
	AUTO_FREE char *root = xasprintf("/proc/self/fd/%d", tree->layers.merged_fd);
	struct node top = { tree->layers.merged_fd, ".", .path = "/" };
	AUTO_WALK struct walk walk = { 0 };
	int found;

	if (send_node(tree, &top, err) < 0 || walk_open(&walk, root, WALK_BY_NAME, err) < 0)
		return -1;
	while ((found = walk_next(&walk, err)) > 0)
		if (!walk.leaving &&
		    (visit(tree, &walk, err) < 0 || flush_if_full(tree->worker, err) < 0))
			return -1;
	if (found == 0)
		frame_add(&tree->worker->out, FRAME_END, NULL, 0);
	return found;
}

static int run(struct worker *worker, struct error *err)
{
	struct tree tree = { .worker = worker };
	int result;

	if (request_check(&worker->request, err) < 0)
		return -1;
	if (strcmp(worker->path, "/") != 0)
		return fail(err, ERR_INVALID, "only the whole tree can be sent");
	result = root_open_layers(&tree.layers, err) < 0 ? -1 : send_tree(&tree, err);
	root_close_layers(&tree.layers);
	tdestroy(tree.first_names, free);
	return result;
}

int tree_serve(struct call *call, struct frame *request, struct error *err)
{
	return trust_withdraw(err) < 0 ? CALL_FAILED : worker_start(call, request, run, err);
}
