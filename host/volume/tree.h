/*
 * tree.h - a volume's nodes and their names. All run within a transaction of store.h, and fail it.
 *
 * A node's id is never used again, so it stays good across streams, restarts and restores. A node
 * that loses its last name is an orphan, which tidy.h clears away.
 */
#pragma once

#include <sys/stat.h>

#include "store.h"

#define TREE_NAME_MAX 255
#define TREE_ID_BITS 38
#define TREE_MOVE_DEPTH_MAX 2048 /* of a directory into which another is moved */

struct node {
	uint64_t id;
	uint64_t parent; /* of a directory; 0 once it is removed. The root is its own */
	uint32_t mode, uid, gid, links;
	uint64_t size;
	int64_t atime_ns, mtime_ns, ctime_ns;
};

int64_t tree_now_ns(void);

/* One that is gone is ESTALE. These give a zeroed node on failure. */
struct node tree_get(uint64_t id);
struct node tree_get_directory(uint64_t id);
/* Stores a change, and notes its time. */
void tree_put(struct node *node);
/* Gives a node with no name yet. A device is EPERM. */
struct node tree_make(uint32_t mode, uint32_t uid, uint32_t gid);

/* Gives 0 if there is no such name. */
uint64_t tree_find(uint64_t directory, const char *name);
/* As tree_find(), but that is ENOENT. */
struct node tree_lookup(uint64_t directory, const char *name);
bool tree_is_empty(uint64_t directory);

void tree_link(uint64_t directory, const char *name, struct node *node);
/* Whatever it is, with all beneath it. */
void tree_unlink(uint64_t directory, const char *name);
/* Fails as unlink(2) would, or with `as_directory` as rmdir(2) would. */
void tree_check_removal(const struct node *node, bool as_directory);
/* `flags` are those of renameat2(2). */
void tree_rename(uint64_t from_directory, const char *from, uint64_t to_directory, const char *to,
		 uint32_t flags);
