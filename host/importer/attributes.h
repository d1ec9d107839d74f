/*
 * attributes.h - a file's extended attributes, from its tar entry to its inode.
 */
#pragma once

#include <archive_entry.h>
#include <ext2fs/ext2fs.h>

#include "tree.h"

/* Gives those that a guest may see, in the tree's memory; NULL if there are none. */
int attributes_read(struct tree *tree, struct archive_entry *entry, const uint8_t **attributes,
		    struct error *err);
/* False if they surely fit in the inode. They never need more than one block. */
bool attributes_need_block(const uint8_t *attributes);
/* To an inode that has been written. */
errcode_t attributes_write(ext2_filsys fs, ext2_ino_t inode, const uint8_t *attributes);
