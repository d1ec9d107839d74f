/*
 * reader.c - bounded reads of messages, frames and saved state.
 */
#include "lib/reader.h"

#include <endian.h>
#include <string.h>

const void *reader_take(struct reader *r, size_t len)
{
	const uint8_t *at = r->at;

	if (r->bad || len > r->left) {
		r->bad = true;
		return NULL;
	}
	if (len) {
		r->at += len;
		r->left -= len;
	}
	return at;
}

struct reader reader_part(struct reader *r, size_t len)
{
	const void *at = reader_take(r, len);

	return r->bad ? (struct reader){ .bad = true } : reader_of(at, len);
}

void reader_copy(struct reader *r, void *to, size_t len)
{
	const void *from = reader_take(r, len);

	if (from)
		memcpy(to, from, len);
	else
		memset(to, 0, len);
}

static uint64_t little_endian(struct reader *r, size_t len)
{
	uint64_t value = 0;

	reader_copy(r, &value, len);
	return le64toh(value);
}

uint8_t reader_u8(struct reader *r)
{
	return (uint8_t)little_endian(r, sizeof(uint8_t));
}

uint16_t reader_u16(struct reader *r)
{
	return (uint16_t)little_endian(r, sizeof(uint16_t));
}

uint32_t reader_u32(struct reader *r)
{
	return (uint32_t)little_endian(r, sizeof(uint32_t));
}

uint64_t reader_u64(struct reader *r)
{
	return little_endian(r, sizeof(uint64_t));
}

const char *reader_text(struct reader *r)
{
	size_t len = reader_u32(r);
	const char *text = reader_take(r, len + 1);

	if (text && strnlen(text, len + 1) == len)
		return text;
	r->bad = true;
	return "";
}

struct text_list reader_list(struct reader *r)
{
	struct text_list list = { .count = reader_u32(r) };

	list.items = *r;
	for (uint32_t i = 0; i < list.count && !r->bad; i++)
		reader_text(r);
	if (r->bad)
		return (struct text_list){ 0 };
	list.items.left -= r->left;
	return list;
}
