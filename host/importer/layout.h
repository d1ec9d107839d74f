/*
 * layout.h - numbers the finished tree's inodes, and gives its directories and long links content.
 * The order depends on the tree alone, and not on the layers that made it.
 */
#pragma once

#include "tree.h"

#define LAYOUT_INLINE_TARGET_MAX 59 /* such a link's target is in its inode */

struct layout {
	struct node **nodes; /* the root, then in the order of their inodes */
	size_t node_count;
	uint64_t names;
	uint64_t data_blocks,
		further_blocks; /* the second is a bound, for extents and attributes */
};

/* The caller frees `nodes`, after a failure too. */
int layout_make(struct layout *layout, struct tree *tree, struct content *content,
		struct error *err);
