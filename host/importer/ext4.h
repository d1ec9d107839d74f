/*
 * ext4.h - writes a tree as a read-only ext4 for DAX: 4 KiB blocks, no journal, no inline data, and
 * next to no free space. Equal trees give equal bytes.
 */
#pragma once

#include "layout.h"

/* `fd` is an empty file. */
int ext4_write(int fd, const struct layout *layout, const struct content *content,
	       struct error *err);
