/*
 * span.h - scattered guest memory, already bounds-checked, used up from the front.
 * A vCPU may rewrite the bytes at any time: copy with span_read(), then check the copy.
 */
#pragma once

#include <sys/uio.h>

#include "lib/base.h"

struct span {
	struct iovec *parts;
	int count;
	size_t len;
};

/* These move past `len` bytes. If there are fewer, they do nothing and give false. */
bool span_read(struct span *span, void *to, size_t len);
bool span_write(struct span *span, const void *from, size_t len);
bool span_skip(struct span *span, size_t len);

/* Drops whatever is beyond `len` bytes. */
void span_limit(struct span *span, size_t len);
/* Splits off the first or the last `len` bytes, or gives NULL unless they are contiguous. */
void *span_take_first(struct span *span, size_t len);
void *span_take_last(struct span *span, size_t len);
