/*
 * buf.c - a growable byte queue.
 */
#include "lib/buf.h"

#include <endian.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void buf_free(struct buf *b)
{
	free(b->memory);
	*b = (struct buf){ 0 };
}

void *buf_reserve(struct buf *b, size_t len)
{
	size_t skipped = b->memory ? (size_t)(b->data - b->memory) : 0;

	if (b->memory && len <= b->capacity - skipped - b->len)
		return b->data + b->len;
	if (skipped)
		memmove(b->memory, b->data, b->len);
	if (!b->memory || len > b->capacity - b->len) {
		b->capacity = MAX(b->len + len, 2 * b->len + 64);
		b->memory = xreallocarray(b->memory, b->capacity, 1);
	}
	b->data = b->memory;
	return b->data + b->len;
}

void buf_consume(struct buf *b, size_t len)
{
	if (len >= b->len) {
		buf_free(b);
		return;
	}
	b->data += len;
	b->len -= len;
}

void buf_add(struct buf *b, const void *bytes, size_t len)
{
	if (!len)
		return;
	memcpy(buf_reserve(b, len), bytes, len);
	b->len += len;
}

void buf_printf(struct buf *b, const char *fmt, ...)
{
	va_list args;
	int len;

	va_start(args, fmt);
	len = vsnprintf(NULL, 0, fmt, args);
	va_end(args);
	if (len <= 0)
		return;
	va_start(args, fmt);
	vsnprintf(buf_reserve(b, (size_t)len + 1), (size_t)len + 1, fmt, args);
	va_end(args);
	b->len += (size_t)len;
}

static void little_endian(struct buf *b, uint64_t value, size_t len)
{
	value = htole64(value);
	buf_add(b, &value, len);
}

void buf_u8(struct buf *b, uint8_t value)
{
	little_endian(b, value, sizeof(value));
}

void buf_u16(struct buf *b, uint16_t value)
{
	little_endian(b, value, sizeof(value));
}

void buf_u32(struct buf *b, uint32_t value)
{
	little_endian(b, value, sizeof(value));
}

void buf_u64(struct buf *b, uint64_t value)
{
	little_endian(b, value, sizeof(value));
}

void buf_text(struct buf *b, const char *text)
{
	size_t len = strlen(text);

	buf_u32(b, (uint32_t)len);
	buf_add(b, text, len + 1);
}

void buf_list(struct buf *b, struct text_list list)
{
	buf_u32(b, list.count);
	buf_add(b, list.items.at, list.items.left);
}
