/*
 * tree.c - the rules of a POSIX tree, but for permissions, which each guest's kernel checks.
 * Runs in: volume. Trusts: no id, name or mode. A name is only ever a key in a table.
 */
#include "tree.h"

#include <errno.h>
#include <linux/fs.h>
#include <string.h>

#include "lib/clock.h"
#include "lib/volume_protocol.h"
#include "tidy.h"

#define LINKS_MAX 65000

int64_t tree_now_ns(void)
{
	return (int64_t)clock_ns(CLOCK_REALTIME);
}

struct node tree_get(uint64_t id)
{
	if (!store_run("SELECT * FROM nodes WHERE id = ?", "n", id)) {
		store_refuse(ESTALE);
		return (struct node){ 0 };
	}
	return (struct node){
		.id = id,
		.parent = store_number(1),
		.mode = (uint32_t)store_number(2),
		.uid = (uint32_t)store_number(3),
		.gid = (uint32_t)store_number(4),
		.links = (uint32_t)store_number(5),
		.size = store_number(6),
		.atime_ns = (int64_t)store_number(7),
		.mtime_ns = (int64_t)store_number(8),
		.ctime_ns = (int64_t)store_number(9),
	};
}

struct node tree_get_directory(uint64_t id)
{
	const struct node node = tree_get(id);

	if (!S_ISDIR(node.mode))
		store_refuse(ENOTDIR);
	if (!node.links)
		store_refuse(ENOENT);
	return node;
}

void tree_put(struct node *node)
{
	node->ctime_ns = tree_now_ns();
	store_run("UPDATE nodes SET parent = ?, mode = ?, uid = ?, gid = ?, links = ?, size = ?,"
		  " atime_ns = ?, mtime_ns = ?, ctime_ns = ? WHERE id = ?",
		  "nnnnnnnnnn", node->parent, (uint64_t)node->mode, (uint64_t)node->uid,
		  (uint64_t)node->gid, (uint64_t)node->links, node->size, (uint64_t)node->atime_ns,
		  (uint64_t)node->mtime_ns, (uint64_t)node->ctime_ns, node->id);
}

struct node tree_make(uint32_t mode, uint32_t uid, uint32_t gid)
{
	uint64_t id = 0;

	if (!S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode) && !S_ISFIFO(mode) &&
	    !S_ISSOCK(mode))
		store_refuse(EPERM);
	store_run("INSERT INTO nodes VALUES (NULL, 0, ?1, ?2, ?3, 0, 0, ?4, ?4, ?4)", "nnnn",
		  (uint64_t)(mode & (S_IFMT | VOLUME_MODE_BITS)), (uint64_t)uid, (uint64_t)gid,
		  (uint64_t)tree_now_ns());
	if (store_run("SELECT last_insert_rowid()", ""))
		id = store_number(0);
	if (id >> TREE_ID_BITS)
		store_refuse(ENOSPC);
	return tree_get(id);
}

uint64_t tree_find(uint64_t directory, const char *name)
{
	if (strlen(name) > TREE_NAME_MAX)
		store_refuse(ENAMETOOLONG);
	if (!*name || strchr(name, '/') || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
		store_refuse(EINVAL);
	if (!store_run("SELECT node FROM entries WHERE parent = ? AND name = ?", "nt", directory,
		       name))
		return 0;
	return store_number(0);
}

struct node tree_lookup(uint64_t directory, const char *name)
{
	const uint64_t id = tree_find(directory, name);

	if (!id)
		store_refuse(ENOENT);
	return tree_get(id);
}

bool tree_is_empty(uint64_t directory)
{
	return !store_run("SELECT 1 FROM entries WHERE parent = ?", "n", directory);
}

static void touch(uint64_t directory)
{
	store_run("UPDATE nodes SET mtime_ns = ?1, ctime_ns = ?1 WHERE id = ?2", "nn",
		  (uint64_t)tree_now_ns(), directory);
}

static void add_name(uint64_t directory, const char *name, struct node *node)
{
	store_run("INSERT INTO entries VALUES (NULL, ?, ?, ?, ?)", "ntnn", directory, name,
		  node->id, (uint64_t)(node->mode & S_IFMT));
	node->parent = S_ISDIR(node->mode) ? directory : 0;
	tree_put(node);
	touch(directory);
}

static void drop_name(uint64_t directory, const char *name)
{
	store_run("DELETE FROM entries WHERE parent = ? AND name = ?", "nt", directory, name);
	touch(directory);
}

void tree_link(uint64_t directory, const char *name, struct node *node)
{
	tree_get_directory(directory);
	if (tree_find(directory, name))
		store_refuse(EEXIST);
	if (++node->links > LINKS_MAX)
		store_refuse(EMLINK);
	add_name(directory, name, node);
}

void tree_unlink(uint64_t directory, const char *name)
{
	struct node node = tree_lookup(directory, name);

	drop_name(directory, name);
	node.parent = 0;
	node.links--;
	tree_put(&node);
	if (!node.links)
		tidy_add_orphan(node.id);
}

void tree_check_removal(const struct node *node, bool as_directory)
{
	if (S_ISDIR(node->mode) != as_directory)
		store_refuse(as_directory ? ENOTDIR : EISDIR);
	if (as_directory && !tree_is_empty(node->id))
		store_refuse(ENOTEMPTY);
}

/* A guest's kernel checks this too, but knows nothing of what another guest has moved. */
static void check_not_beneath(uint64_t directory, const struct node *moved)
{
	for (unsigned depth = 1; S_ISDIR(moved->mode) && directory > STORE_ROOT; depth++) {
		if (directory == moved->id)
			store_refuse(EINVAL);
		if (depth > TREE_MOVE_DEPTH_MAX)
			store_refuse(ENAMETOOLONG);
		directory = tree_get(directory).parent;
	}
}

void tree_rename(uint64_t from_directory, const char *from, uint64_t to_directory, const char *to,
		 uint32_t flags)
{
	struct node moved = tree_lookup(from_directory, from), other = { 0 };

	tree_get_directory(to_directory);
	if (flags && flags != RENAME_NOREPLACE && flags != RENAME_EXCHANGE)
		store_refuse(EINVAL);
	if (flags == RENAME_EXCHANGE || tree_find(to_directory, to))
		other = tree_lookup(to_directory, to);
	if (other.id && flags == RENAME_NOREPLACE)
		store_refuse(EEXIST);
	if (other.id == moved.id)
		return;
	check_not_beneath(to_directory, &moved);
	drop_name(from_directory, from);
	if (flags == RENAME_EXCHANGE) {
		check_not_beneath(from_directory, &other);
		drop_name(to_directory, to);
		add_name(from_directory, from, &other);
	} else if (other.id) {
		/* The name that was just dropped may have been its last. */
		if (other.id == from_directory)
			store_refuse(ENOTEMPTY);
		tree_check_removal(&other, S_ISDIR(moved.mode));
		tree_unlink(to_directory, to);
	}
	add_name(to_directory, to, &moved);
}
