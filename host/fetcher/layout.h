/*
 * layout.h - writes an OCI layout, as a tar, to the importer's stream.
 */
#pragma once

#include <archive.h>

#include "manifest.h"

struct layout {
	struct archive *tar;
	int fd;
	bool is_unread; /* a call failed because the importer has stopped reading; it will say why
			 */
};

/* Begins with an index whose one entry is `top`. Free it even after a failure. */
int layout_open(struct layout *layout, int fd, const char *type, const struct descriptor *top,
		struct error *err);
int layout_begin_blob(struct layout *layout, const struct descriptor *blob, struct error *err);
/* Of the blob that was begun last. The caller sees to it that it gets its size exactly. */
int layout_write(struct layout *layout, const void *bytes, size_t len, struct error *err);
int layout_add_blob(struct layout *layout, const struct buf *content, struct error *err);
int layout_end(struct layout *layout, struct error *err);
/* Without layout_end(), the tar gets no end mark, and so is never taken for a whole one. */
void layout_free(struct layout *layout);
