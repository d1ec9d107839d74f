/*
 * layer.h - saved guest memory.
 *
 * A layer is a sparse file: a header, then the bytes of RAM at LAYER_DATA_OFFSET plus their offset.
 * The header is "RDMEMORY", u32 version, u32 extent count, u64 RAM size, then for each extent, in
 * rising order, u64 offset and u64 length. An extent hides what lower layers hold in its range;
 * what no layer covers is zero.
 */
#pragma once

#include "memory.h"

#define LAYER_VERSION 1
#define LAYER_DATA_OFFSET (2 * MIB)
#define LAYER_EXTENTS_MAX 1024 /* each is a mapping in every guest that is restored from it */

/* Lays the file over RAM, copy-on-write. The descriptor may be closed afterwards. */
int layer_map(struct memory *memory, int fd, struct error *err);

/*
 * Writes all of RAM to an empty file, as a lowest layer. `pristine` says that no layer is mapped,
 * so that a page which was never touched is zero and need not be read.
 */
int layer_save(const struct memory *memory, bool pristine, int fd, struct error *err);
