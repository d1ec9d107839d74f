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

/*
 * Sets the directory's size and runs. It, its parent and its children have their inode numbers.
 * `children` are in the order of their names.
 */
int directory_write(struct content *content, struct node *directory, struct name *const *children,
		    size_t count, struct error *err);

static inline bool directory_is_indexed(const struct node *directory)
{
	return directory->size > BLOCK_LEN;
}
