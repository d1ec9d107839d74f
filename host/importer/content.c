/*
 * content.c - cuts files into blocks, and leaves out those of zeros.
 * Runs in: importer.
 */
#include "content.h"

#include <string.h>

static uint32_t count_runs(const struct content *content)
{
	return (uint32_t)(content->runs.len / sizeof(struct run));
}

static struct run *run_at(const struct content *content, uint32_t n)
{
	return (struct run *)(void *)content->runs.data + n;
}

struct run content_run(const struct content *content, struct runs runs, uint32_t n)
{
	return *run_at(content, runs.first + n);
}

/* By words: musl's memcmp goes by bytes. */
static bool is_zero(const uint8_t *block)
{
	uint64_t word = 0;

	for (size_t at = 0; at < BLOCK_LEN && !word; at += sizeof(word))
		__builtin_memcpy(&word, block + at, sizeof(word));
	return !word;
}

static int keep_block(struct content *content, uint32_t block, const uint8_t *bytes,
		      struct error *err)
{
	const struct run run = { block, 1, (uint32_t)(content->spool.end / BLOCK_LEN) };
	const uint32_t count = count_runs(content);
	struct run *last = count > content->first_run ? run_at(content, count - 1) : NULL;

	if (is_zero(bytes))
		return 0;
	if (last && last->block + last->count == block)
		last->count++;
	else
		buf_add(&content->runs, &run, sizeof(run));
	return spool_add(&content->spool, bytes, BLOCK_LEN, err);
}

static int keep_partial(struct content *content, struct error *err)
{
	if (!content->is_partial)
		return 0;
	content->is_partial = false;
	return keep_block(content, content->partial_block, content->partial, err);
}

/* What lies within one block. */
static int write_piece(struct content *content, uint64_t offset, const uint8_t *bytes, size_t len,
		       struct error *err)
{
	const uint32_t block = (uint32_t)(offset / BLOCK_LEN);

	if (block != content->partial_block && keep_partial(content, err) < 0)
		return -1;
	if (len == BLOCK_LEN)
		return keep_block(content, block, bytes, err);
	if (!content->is_partial)
		memset(content->partial, 0, BLOCK_LEN);
	content->is_partial = true;
	content->partial_block = block;
	memcpy(content->partial + offset % BLOCK_LEN, bytes, len);
	return 0;
}

int content_write(struct content *content, uint64_t offset, const void *bytes, size_t len,
		  struct error *err)
{
	for (size_t done = 0, part; done < len; done += part) {
		part = MIN(len - done, BLOCK_LEN - (offset + done) % BLOCK_LEN);
		if (write_piece(content, offset + done, (const uint8_t *)bytes + done, part, err) <
		    0)
			return -1;
	}
	return 0;
}

int content_end(struct content *content, struct runs *runs, struct error *err)
{
	if (keep_partial(content, err) < 0)
		return -1;
	*runs = (struct runs){ content->first_run, count_runs(content) - content->first_run };
	content->first_run = count_runs(content);
	return 0;
}
