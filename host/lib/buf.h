/*
 * buf.h - a growable byte queue, and the writing half of reader.h's encoding.
 * A zeroed buf is empty. It has no limit of its own: its owner bounds `len`.
 */
#pragma once

#include "lib/reader.h"

struct buf {
	uint8_t *data; /* the first byte not yet consumed */
	size_t len;
	uint8_t *memory;
	size_t capacity;
};

void buf_free(struct buf *b);
#define AUTO_BUF __attribute__((cleanup(buf_free)))

/* Room for `len` more bytes at the end. Fill some, then add that many to b->len. */
void *buf_reserve(struct buf *b, size_t len);
/* Drops `len` bytes from the front. An emptied buf gives its memory back. */
void buf_consume(struct buf *b, size_t len);

void buf_add(struct buf *b, const void *bytes, size_t len);
PRINTF(2) void buf_printf(struct buf *b, const char *fmt, ...);
void buf_u8(struct buf *b, uint8_t value);
void buf_u16(struct buf *b, uint16_t value);
void buf_u32(struct buf *b, uint32_t value);
void buf_u64(struct buf *b, uint64_t value);
void buf_text(struct buf *b, const char *text);
void buf_list(struct buf *b, struct text_list list);

static inline struct reader buf_reader(const struct buf *b)
{
	return reader_of(b->data, b->len);
}
