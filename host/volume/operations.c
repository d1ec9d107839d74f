/*
 * operations.c - FUSE's requests.
 * Runs in: volume. Trusts: no request. The most that one can name is a node of this volume.
 *
 * No name or attribute may be cached, so each guest sees another's change at its next call.
 */
#include "operations.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "data.h"
#include "lib/volume_protocol.h"
#include "tidy.h"

#define MINOR_VERSION 38
#define MINOR_VERSION_MIN 23 /* the last in which a layout that is used here changed */
#define NS_PER_S 1000000000L
#define BLOCK_LEN 512
#define NODE_COST 128 /* about what an empty file takes, for statfs */
#define FIRST_COOKIE 2 /* after those of . and .. */

#define TAKE(call, variable) reader_copy(&(call)->in, &(variable), sizeof(variable))
#define GIVE(call, variable) buf_add((call)->out, &(variable), sizeof(variable))

static const char *take_name(struct fuse_call *call)
{
	const size_t len = call->in.left ? strnlen((const char *)call->in.at, call->in.left) : 0;
	const char *name = reader_take(&call->in, len + 1);

	if (!name)
		store_refuse(EINVAL);
	return name ? name : "";
}

static void split_time(int64_t ns, uint64_t *seconds, uint32_t *rest)
{
	*seconds = (uint64_t)(ns / NS_PER_S - (ns % NS_PER_S < 0));
	*rest = (uint32_t)((ns % NS_PER_S + NS_PER_S) % NS_PER_S);
}

static int64_t join_time(uint64_t seconds, uint32_t rest)
{
	const int64_t limit = INT64_MAX / NS_PER_S - 1;

	return MIN(MAX((int64_t)seconds, -limit), limit) * NS_PER_S + rest % NS_PER_S;
}

static struct fuse_attr describe(const struct node *node)
{
	struct fuse_attr attr = {
		.ino = node->id,
		.size = node->size,
		.blocks = ROUND_UP(node->size, BLOCK_LEN) / BLOCK_LEN,
		.mode = node->mode,
		.nlink = node->links,
		.uid = node->uid,
		.gid = node->gid,
		.blksize = FUSE_DATA_MAX,
	};

	split_time(node->atime_ns, &attr.atime, &attr.atimensec);
	split_time(node->mtime_ns, &attr.mtime, &attr.mtimensec);
	split_time(node->ctime_ns, &attr.ctime, &attr.ctimensec);
	return attr;
}

static void give_entry(struct fuse_call *call, const struct node *node)
{
	const struct fuse_entry_out entry = { .nodeid = node->id, .attr = describe(node) };

	GIVE(call, entry);
}

static void give_attributes(struct fuse_call *call, const struct node *node)
{
	const struct fuse_attr_out attributes = { .attr = describe(node) };

	GIVE(call, attributes);
}

/* Through the guest's cache, one append could be cut in two at a page's edge. */
static void give_handle(struct fuse_call *call, uint64_t node, uint32_t flags)
{
	struct fuse_open_out opened = { .fh = node };

	if ((flags & O_ACCMODE) == O_RDONLY)
		opened.open_flags = FOPEN_NOFLUSH;
	else if ((flags & O_ACCMODE) == O_WRONLY || (flags & O_APPEND))
		opened.open_flags = FOPEN_DIRECT_IO;
	GIVE(call, opened);
}

static struct node get_file(const struct fuse_call *call)
{
	const struct node node = tree_get(call->header.nodeid);

	if (!S_ISREG(node.mode))
		store_refuse(S_ISDIR(node.mode) ? EISDIR : EINVAL);
	return node;
}

static void do_init(struct fuse_call *call)
{
	const uint32_t major = reader_u32(&call->in), minor = reader_u32(&call->in);
	const struct fuse_init_out init = {
		.major = FUSE_KERNEL_VERSION,
		.minor = MIN(minor, MINOR_VERSION),
		.max_readahead = FUSE_DATA_MAX,
		.flags = FUSE_BIG_WRITES | FUSE_AUTO_INVAL_DATA,
		.max_write = FUSE_DATA_MAX,
		.time_gran = 1,
	};

	if (major != FUSE_KERNEL_VERSION || minor < MINOR_VERSION_MIN)
		store_refuse(EPROTO);
	GIVE(call, init);
}

static void do_nothing(UNUSED struct fuse_call *call)
{
}

static void do_statfs(struct fuse_call *call)
{
	const uint64_t room = store_size() - store_used();
	const struct fuse_kstatfs status = {
		.blocks = store_size() / STORE_PAGE_LEN,
		.bfree = room / STORE_PAGE_LEN,
		.bavail = room / STORE_PAGE_LEN,
		.files = store_size() / NODE_COST,
		.ffree = room / NODE_COST,
		.bsize = STORE_PAGE_LEN,
		.frsize = STORE_PAGE_LEN,
		.namelen = TREE_NAME_MAX,
	};

	GIVE(call, status);
}

static void do_lookup(struct fuse_call *call)
{
	const struct node node = tree_lookup(call->header.nodeid, take_name(call));

	give_entry(call, &node);
}

static void do_getattr(struct fuse_call *call)
{
	const struct node node = tree_get(call->header.nodeid);

	give_attributes(call, &node);
}

static void do_setattr(struct fuse_call *call)
{
	struct fuse_setattr_in in;
	struct node node;

	TAKE(call, in);
	node = in.valid & FATTR_SIZE ? get_file(call) : tree_get(call->header.nodeid);
	if (in.valid & FATTR_SIZE)
		data_resize(&node, in.size);
	if (in.valid & FATTR_MODE)
		node.mode = (node.mode & S_IFMT) | (in.mode & VOLUME_MODE_BITS);
	if (in.valid & FATTR_UID)
		node.uid = in.uid;
	if (in.valid & FATTR_GID)
		node.gid = in.gid;
	if (in.valid & FATTR_ATIME)
		node.atime_ns = in.valid & FATTR_ATIME_NOW ? tree_now_ns()
							   : join_time(in.atime, in.atimensec);
	if (in.valid & FATTR_MTIME)
		node.mtime_ns = in.valid & FATTR_MTIME_NOW ? tree_now_ns()
							   : join_time(in.mtime, in.mtimensec);
	tree_put(&node);
	give_attributes(call, &node);
}

/* Takes its name, and for a link its target. */
static uint64_t make_node(struct fuse_call *call, uint32_t mode)
{
	const struct node parent = tree_get_directory(call->header.nodeid);
	const char *name = take_name(call);
	const bool inherits = parent.mode & S_ISGID;
	struct node node = tree_make(mode | (inherits && S_ISDIR(mode) ? S_ISGID : 0),
				     call->header.uid, inherits ? parent.gid : call->header.gid);

	/* Another guest has just made it. This has the kernel look again, and check permissions. */
	if (call->header.opcode == FUSE_CREATE && tree_find(parent.id, name))
		store_refuse(ESTALE);
	if (S_ISLNK(mode)) {
		const char *target = take_name(call);

		if (!*target || strlen(target) > VOLUME_PATH_MAX)
			store_refuse(*target ? ENAMETOOLONG : ENOENT);
		data_write(&node, 0, reader_of(target, strlen(target)));
	}
	tree_link(parent.id, name, &node);
	give_entry(call, &node);
	return node.id;
}

static void do_mknod(struct fuse_call *call)
{
	struct fuse_mknod_in in;

	TAKE(call, in);
	make_node(call, in.mode);
}

static void do_mkdir(struct fuse_call *call)
{
	struct fuse_mkdir_in in;

	TAKE(call, in);
	make_node(call, S_IFDIR | (in.mode & VOLUME_MODE_BITS));
}

static void do_symlink(struct fuse_call *call)
{
	make_node(call, S_IFLNK | 0777);
}

static void do_create(struct fuse_call *call)
{
	struct fuse_create_in in;

	TAKE(call, in);
	give_handle(call, make_node(call, S_IFREG | (in.mode & VOLUME_MODE_BITS)), in.flags);
}

static void do_link(struct fuse_call *call)
{
	struct node node = tree_get(reader_u64(&call->in));

	if (S_ISDIR(node.mode) || !node.links)
		store_refuse(node.links ? EPERM : ENOENT);
	tree_link(call->header.nodeid, take_name(call), &node);
	give_entry(call, &node);
}

static void do_remove(struct fuse_call *call)
{
	const char *name = take_name(call);
	const struct node node = tree_lookup(call->header.nodeid, name);

	tree_check_removal(&node, call->header.opcode == FUSE_RMDIR);
	tree_unlink(call->header.nodeid, name);
}

static void do_rename(struct fuse_call *call)
{
	struct fuse_rename2_in in = { 0 };
	const char *from;

	reader_copy(&call->in, &in,
		    call->header.opcode == FUSE_RENAME ? sizeof(struct fuse_rename_in)
						       : sizeof(in));
	from = take_name(call);
	tree_rename(call->header.nodeid, from, in.newdir, take_name(call), in.flags);
}

static void do_readlink(struct fuse_call *call)
{
	const struct node node = tree_get(call->header.nodeid);

	if (!S_ISLNK(node.mode))
		store_refuse(EINVAL);
	data_read(&node, 0, VOLUME_PATH_MAX, call->out);
}

static void do_open(struct fuse_call *call)
{
	give_handle(call, get_file(call).id, reader_u32(&call->in));
}

static void do_release(struct fuse_call *call)
{
	tidy_release(call->header.nodeid);
}

static void do_read(struct fuse_call *call)
{
	const struct node node = get_file(call);
	struct fuse_read_in in;

	TAKE(call, in);
	if (in.size > FUSE_DATA_MAX)
		store_refuse(EINVAL);
	else
		data_read(&node, in.offset, in.size, call->out);
}

static void do_write(struct fuse_call *call)
{
	struct node node = get_file(call);
	struct fuse_write_out out = { 0 };
	struct fuse_write_in in;

	TAKE(call, in);
	if (in.size != call->in.left)
		store_refuse(EINVAL);
	/* The guest's idea of the end may be out of date. */
	if ((in.flags & O_APPEND) && !(in.write_flags & FUSE_WRITE_CACHE))
		in.offset = node.size;
	if (in.write_flags & FUSE_WRITE_KILL_SUIDGID)
		node.mode &= ~(uint32_t)(S_ISUID | (node.mode & S_IXGRP ? S_ISGID : 0));
	data_write(&node, in.offset, call->in);
	tree_put(&node);
	out.size = in.size;
	GIVE(call, out);
}

static void do_opendir(struct fuse_call *call)
{
	const struct fuse_open_out opened = { .fh = tree_get_directory(call->header.nodeid).id };

	GIVE(call, opened);
}

/* False if it would make the reply longer than `end`. */
static bool give_dirent(struct fuse_call *call, size_t end, uint64_t cookie, const char *name,
			uint64_t node, uint64_t type)
{
	const struct fuse_dirent entry = { node, cookie, (uint32_t)strlen(name),
					   (uint32_t)(type >> 12) };
	const size_t next = call->out->len + FUSE_DIRENT_SIZE(&entry);

	if (next > end)
		return false;
	buf_add(call->out, &entry, FUSE_NAME_OFFSET);
	buf_add(call->out, name, entry.namelen);
	while (call->out->len < next)
		buf_u8(call->out, 0);
	return true;
}

/* A cookie is an entry's row, so a listing skips nothing when others are removed meanwhile. */
static void do_readdir(struct fuse_call *call)
{
	const struct node node = tree_get_directory(call->header.nodeid);
	struct fuse_read_in in;
	size_t end;
	bool more;

	TAKE(call, in);
	end = call->out->len + MIN(in.size, FUSE_DATA_MAX);
	if ((in.offset < 1 && !give_dirent(call, end, 1, ".", node.id, S_IFDIR)) ||
	    (in.offset < 2 && !give_dirent(call, end, 2, "..", node.parent, S_IFDIR)))
		return;
	more = store_run("SELECT id, name, node, type FROM entries WHERE parent = ? AND id > ?"
			 " ORDER BY id",
			 "nn", node.id, MAX(in.offset, FIRST_COOKIE) - FIRST_COOKIE);
	while (more && give_dirent(call, end, store_number(0) + FIRST_COOKIE, store_text(1),
				   store_number(2), store_number(3)))
		more = store_next();
}

#define ADDS (OPERATION_CHANGES | OPERATION_GROWS)

static const struct operation operations[] = {
	[FUSE_INIT] = { do_init, 0 },
	[FUSE_STATFS] = { do_statfs, 0 },
	[FUSE_LOOKUP] = { do_lookup, 0 },
	[FUSE_GETATTR] = { do_getattr, 0 },
	[FUSE_SETATTR] = { do_setattr, ADDS },
	[FUSE_MKNOD] = { do_mknod, ADDS },
	[FUSE_MKDIR] = { do_mkdir, ADDS },
	[FUSE_SYMLINK] = { do_symlink, ADDS },
	[FUSE_CREATE] = { do_create, ADDS | OPERATION_OPENS },
	[FUSE_LINK] = { do_link, ADDS },
	[FUSE_UNLINK] = { do_remove, OPERATION_CHANGES },
	[FUSE_RMDIR] = { do_remove, OPERATION_CHANGES },
	[FUSE_RENAME] = { do_rename, ADDS },
	[FUSE_RENAME2] = { do_rename, ADDS },
	[FUSE_READLINK] = { do_readlink, 0 },
	[FUSE_OPEN] = { do_open, OPERATION_OPENS },
	[FUSE_READ] = { do_read, 0 },
	[FUSE_WRITE] = { do_write, ADDS },
	[FUSE_FLUSH] = { do_nothing, OPERATION_SYNCS },
	[FUSE_FSYNC] = { do_nothing, OPERATION_SYNCS },
	[FUSE_RELEASE] = { do_release, 0 },
	[FUSE_OPENDIR] = { do_opendir, 0 },
	[FUSE_READDIR] = { do_readdir, 0 },
	[FUSE_FSYNCDIR] = { do_nothing, OPERATION_SYNCS },
	[FUSE_RELEASEDIR] = { do_nothing, 0 },
};

const struct operation *operations_find(uint32_t opcode)
{
	return opcode < ARRAY_LEN(operations) && operations[opcode].run ? &operations[opcode]
									: NULL;
}
