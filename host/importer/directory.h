/*
 * directory.h - a directory's blocks, with ext4's hash index if there are several.
 *
 * libext2fs adds names one at a time, and searches the directory for each.
 */
#pragma once

#include <ext2fs/ext2fs.h>

#include "tree.h"

/* The same in every image, so that equal trees give equal bytes. */
#define DIRECTORY_HASH_SEED { 0x6f646552, 0x20746275, 0x67616d69, 0x00000065 }

struct item {
	uint32_t hash;
	const struct name *name;
};

/* Its children, in the order of ext4's hash. The caller frees the list. */
struct item *directory_list(const struct node *directory, size_t *count);
/* Sets its size and its runs. It, its parent and its children have their inode numbers. */
int directory_write(struct content *content, struct node *directory, const struct item *items,
		    size_t count, struct error *err);

static inline bool directory_is_indexed(const struct node *directory)
{
	return directory->size > BLOCK_LEN;
}
