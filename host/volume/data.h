/*
 * data.h - the bytes of a file, or the target of a link. As in tree.h, these fail the transaction.
 * Those that change a node leave it to the caller to store.
 */
#pragma once

#include "lib/buf.h"
#include "tree.h"

#define DATA_LEN_MAX (1024 * GIB)

/* Appends up to `len` bytes: fewer at the end of the file. */
void data_read(const struct node *node, uint64_t offset, size_t len, struct buf *out);
void data_write(struct node *node, uint64_t offset, struct reader bytes);
void data_resize(struct node *node, uint64_t size);
/* Deletes some of what a node that is gone has left. True if there is more. */
bool data_discard_some(uint64_t id);
