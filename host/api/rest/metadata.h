/*
 * metadata.h - a sandbox's metadata as the list of texts that the supervisor keeps and compares.
 */
#pragma once

#include "field.h"

/* Appends one text of such a list. */
void metadata_add(struct buf *out, const char *name, const char *value);
/* Appends the whole list, from the `metadata` of a request's body. */
void metadata_read(struct fields *f, json_t *body, struct buf *out);
json_t *metadata_describe(struct reader list);
