/*
 * span.c - copying to and from scattered guest memory.
 * Runs in: vmm. Trusts: the parts' bounds, and that none is empty.
 */
#include "virtio/span.h"

#include <string.h>

static bool advance(struct span *span, uint8_t *to, const uint8_t *from, size_t len)
{
	if (len > span->len)
		return false;
	span->len -= len;
	for (size_t done = 0; done < len;) {
		struct iovec *part = span->parts;
		size_t step = MIN(len - done, part->iov_len);

		if (to)
			memcpy(to + done, part->iov_base, step);
		if (from)
			memcpy(part->iov_base, from + done, step);
		done += step;
		part->iov_base = (uint8_t *)part->iov_base + step;
		part->iov_len -= step;
		if (part->iov_len == 0) {
			span->parts++;
			span->count--;
		}
	}
	__asm__ volatile("" ::: "memory"); /* the copy is read from here on, never the source */
	return true;
}

bool span_read(struct span *span, void *to, size_t len)
{
	return advance(span, to, NULL, len);
}

bool span_write(struct span *span, const void *from, size_t len)
{
	return advance(span, NULL, from, len);
}

bool span_skip(struct span *span, size_t len)
{
	return advance(span, NULL, NULL, len);
}

void span_limit(struct span *span, size_t len)
{
	while (span->len > len) {
		struct iovec *last = &span->parts[span->count - 1];
		size_t step = MIN(span->len - len, last->iov_len);

		span->len -= step;
		last->iov_len -= step;
		if (last->iov_len == 0)
			span->count--;
	}
}

void *span_take_first(struct span *span, size_t len)
{
	void *at;

	if (span->count == 0 || span->parts->iov_len < len)
		return NULL;
	at = span->parts->iov_base;
	span_skip(span, len);
	return at;
}

void *span_take_last(struct span *span, size_t len)
{
	const struct iovec *last;
	void *at;

	if (span->count == 0 || span->parts[span->count - 1].iov_len < len)
		return NULL;
	last = &span->parts[span->count - 1];
	at = (uint8_t *)last->iov_base + last->iov_len - len;
	span_limit(span, span->len - len);
	return at;
}
