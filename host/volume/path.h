/*
 * path.h - the paths of the content API. As in tree.h, these fail the transaction.
 * Links are followed as if the volume were the root directory, so none leads out of it.
 */
#pragma once

#include "tree.h"

struct place {
	uint64_t directory; /* 0 for the root */
	char name[TREE_NAME_MAX + 1];
	uint64_t node; /* 0 if there is nothing of that name yet */
};

/*
 * With `follow`, a link at the end is followed as well. Missing parents are made like `model`, or
 * are ENOENT if that is NULL.
 */
struct place path_resolve(const char *path, bool follow, const struct node *model);
/* One that is missing is ENOENT. */
struct node path_get(const char *path, bool follow);
