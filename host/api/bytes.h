/*
 * bytes.h - what streams need of a buf beyond lib/buf.h.
 */
#pragma once

#include <string.h>

#include "lib/buf.h"

/* Moves the first `len` bytes of `from` to the end of `to`, without copying where it can. */
static inline void bytes_move(struct buf *to, struct buf *from, size_t len)
{
	if (to->len == 0 && len == from->len) {
		buf_free(to);
		*to = *from;
		*from = (struct buf){ 0 };
		return;
	}
	buf_add(to, from->data, len);
	buf_consume(from, len);
}

/* Appends `text` without its NUL. */
static inline void bytes_add_text(struct buf *to, const char *text)
{
	buf_add(to, text, strlen(text));
}

/* The content as a string, until `b` changes. */
static inline char *bytes_as_text(struct buf *b)
{
	*(char *)buf_reserve(b, 1) = '\0';
	return (char *)b->data;
}
