/*
 * reader.h - the one checked way into untrusted bytes.
 * Trusts: the span's bounds, never its bytes. The span must be a private copy.
 * Failure sticks: read all fields, then test `bad` (or reader_done) before using any.
 */
#pragma once

#include "lib/base.h"

struct reader {
	const uint8_t *at;
	size_t left;
	bool bad;
};

static inline struct reader reader_of(const void *bytes, size_t len)
{
	return (struct reader){ .at = bytes, .left = len };
}

/* True if every read was sound and nothing is left over. */
static inline bool reader_done(const struct reader *r)
{
	return !r->bad && r->left == 0;
}

/* The next `len` bytes in place, or NULL. */
const void *reader_take(struct reader *r, size_t len);
/* The same as a reader of their own, which is empty and bad if they are not there. */
struct reader reader_part(struct reader *r, size_t len);
/* Copies out the next `len` bytes, or zeroes `to`. */
void reader_copy(struct reader *r, void *to, size_t len);

/* Little-endian. Each gives 0 on failure. */
uint8_t reader_u8(struct reader *r);
uint16_t reader_u16(struct reader *r);
uint32_t reader_u32(struct reader *r);
uint64_t reader_u64(struct reader *r);

/*
 * A text is a u32 length, that many bytes with no NUL among them, then a NUL; so it is used in
 * place. Gives "" on failure.
 */
const char *reader_text(struct reader *r);

/* A list is a u32 count, then that many texts. */
struct text_list {
	uint32_t count;
	struct reader items; /* already checked: call reader_text() on it `count` times */
};

/* Gives an empty list on failure. */
struct text_list reader_list(struct reader *r);
