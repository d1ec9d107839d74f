/*
 * holds.c - a sorted multiset of node ids.
 * Runs in: volume, guest-init. Trusts: no request.
 */
#include "lib/holds.h"

#include <linux/fuse.h>
#include <string.h>

#define ID_LEN sizeof(uint64_t)

/* The offset of the first id that is not less than `node`. */
static size_t place_of(const struct holds *holds, uint64_t node)
{
	size_t low = 0, high = holds->ids.len / ID_LEN;

	while (low < high) {
		const size_t middle = (low + high) / 2;
		uint64_t id;

		memcpy(&id, holds->ids.data + middle * ID_LEN, ID_LEN);
		if (id < node)
			low = middle + 1;
		else
			high = middle;
	}
	return low * ID_LEN;
}

bool holds_is_full(const struct holds *holds)
{
	return holds->ids.len == HOLDS_MAX * ID_LEN;
}

bool holds_has(const struct holds *holds, uint64_t node)
{
	const size_t at = place_of(holds, node);

	return at < holds->ids.len && memcmp(holds->ids.data + at, &node, ID_LEN) == 0;
}

void holds_add(struct holds *holds, uint64_t node)
{
	const size_t at = place_of(holds, node);
	struct buf *ids = &holds->ids;

	if (holds_is_full(holds))
		return;
	buf_reserve(ids, ID_LEN);
	memmove(ids->data + at + ID_LEN, ids->data + at, ids->len - at);
	memcpy(ids->data + at, &node, ID_LEN);
	ids->len += ID_LEN;
}

static void remove_one(struct holds *holds, uint64_t node)
{
	const size_t at = place_of(holds, node);
	struct buf *ids = &holds->ids;

	if (!holds_has(holds, node))
		return;
	ids->len -= ID_LEN;
	memmove(ids->data + at, ids->data + at + ID_LEN, ids->len - at);
}

void holds_follow(struct holds *holds, struct reader request, struct reader reply)
{
	struct fuse_in_header header;
	struct fuse_open_out opened;

	reader_copy(&request, &header, sizeof(header));
	if (header.opcode == FUSE_RELEASE)
		remove_one(holds, header.nodeid);
	if (header.opcode != FUSE_OPEN && header.opcode != FUSE_CREATE)
		return;
	reader_take(&reply, sizeof(struct fuse_out_header));
	if (header.opcode == FUSE_CREATE)
		reader_take(&reply, sizeof(struct fuse_entry_out));
	reader_copy(&reply, &opened, sizeof(opened));
	if (!reply.bad)
		holds_add(holds, opened.fh);
}
