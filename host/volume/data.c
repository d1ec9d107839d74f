/*
 * data.c - content, in chunks. What no chunk holds is zeros, so files may be sparse.
 * Runs in: volume. Trusts: no offset or length.
 */
#include "data.h"

#include <errno.h>
#include <string.h>

#define CHUNK_LEN (32 * KIB)
#define INDEX_BITS (63 - TREE_ID_BITS)
#define DISCARD_CHUNKS 128UL

_Static_assert(CHUNK_LEN << INDEX_BITS == DATA_LEN_MAX, "a chunk's id holds its node and index");

static uint64_t chunk_id(uint64_t node, uint64_t offset)
{
	return (node << INDEX_BITS) + offset / CHUNK_LEN;
}

static uint64_t last_chunk_id(uint64_t node)
{
	return chunk_id(node, DATA_LEN_MAX - 1);
}

static struct reader find_chunk(uint64_t id)
{
	return store_run("SELECT bytes FROM chunks WHERE id = ?", "n", id) ? store_bytes(0)
									   : reader_of(NULL, 0);
}

static void put_chunk(uint64_t id, struct reader bytes)
{
	store_run("REPLACE INTO chunks VALUES (?, ?)", "nb", id, bytes);
}

static void drop_chunks(uint64_t first_id, uint64_t last_id)
{
	store_run("DELETE FROM chunks WHERE id BETWEEN ? AND ?", "nn", first_id, last_id);
}

/* Copies it out, with zeros after its end, and gives its length. */
static size_t load_chunk(uint64_t id, size_t from, size_t len, uint8_t *to)
{
	const struct reader chunk = find_chunk(id);
	const size_t kept = MIN(chunk.left - MIN(chunk.left, from), len);

	if (kept)
		memcpy(to, chunk.at + from, kept);
	memset(to + kept, 0, len - kept);
	return kept;
}

void data_read(const struct node *node, uint64_t offset, size_t len, struct buf *out)
{
	len = MIN(len, node->size - MIN(node->size, offset));
	buf_reserve(out, len);
	while (len) {
		const size_t from = offset % CHUNK_LEN, part = MIN(len, CHUNK_LEN - from);

		load_chunk(chunk_id(node->id, offset), from, part, out->data + out->len);
		out->len += part;
		offset += part;
		len -= part;
	}
}

static void patch_chunk(uint64_t id, size_t from, struct reader bytes)
{
	static uint8_t chunk[CHUNK_LEN];
	const size_t len = load_chunk(id, 0, CHUNK_LEN, chunk);

	memcpy(chunk + from, bytes.at, bytes.left);
	put_chunk(id, reader_of(chunk, MAX(len, from + bytes.left)));
}

void data_write(struct node *node, uint64_t offset, struct reader bytes)
{
	if (offset > DATA_LEN_MAX || bytes.left > DATA_LEN_MAX - offset)
		store_refuse(EFBIG);
	while (bytes.left && !store_failed()) {
		const size_t from = offset % CHUNK_LEN, len = MIN(bytes.left, CHUNK_LEN - from);
		const struct reader part = reader_part(&bytes, len);

		if (len == CHUNK_LEN)
			put_chunk(chunk_id(node->id, offset), part);
		else
			patch_chunk(chunk_id(node->id, offset), from, part);
		offset += len;
		node->size = MAX(node->size, offset);
	}
	node->mtime_ns = tree_now_ns();
}

void data_resize(struct node *node, uint64_t size)
{
	if (size > DATA_LEN_MAX)
		store_refuse(EFBIG);
	if (size < node->size) {
		const uint64_t id = chunk_id(node->id, size);
		AUTO_FREE uint8_t *edge = xcalloc(CHUNK_LEN, 1);
		const size_t len = load_chunk(id, 0, size % CHUNK_LEN, edge);

		drop_chunks(id, last_chunk_id(node->id));
		if (len)
			put_chunk(id, reader_of(edge, len));
	}
	node->size = size;
	node->mtime_ns = tree_now_ns();
}

bool data_discard_some(uint64_t id)
{
	const bool has_more =
		store_run("SELECT id FROM chunks WHERE id BETWEEN ? AND ? LIMIT 1 OFFSET ?", "nnn",
			  chunk_id(id, 0), last_chunk_id(id), DISCARD_CHUNKS);

	drop_chunks(chunk_id(id, 0), has_more ? store_number(0) - 1 : last_chunk_id(id));
	return has_more;
}
