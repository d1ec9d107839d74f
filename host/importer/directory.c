/*
 * directory.c - the format is in Linux's Documentation/filesystems/ext4/directory.rst. An indexed
 * directory is a root, then the inner nodes if the root cannot list all leaves, then the leaves.
 * Runs in: importer.
 */
#include "directory.h"

#include <string.h>

#define DOT_LEN 12 /* of the record for "." or ".." */
#define ROOT_HEAD_LEN 32
#define INNER_HEAD_LEN 8
#define ROOT_SLOTS ((BLOCK_LEN - ROOT_HEAD_LEN) / sizeof(struct ext2_dx_entry))
#define INNER_SLOTS ((BLOCK_LEN - INNER_HEAD_LEN) / sizeof(struct ext2_dx_entry))
#define HASH_MAX 0xfffffffcU /* Linux keeps the next for the end of a directory */
#define CONTINUED 1 /* in a leaf's hash: the leaf before it has names with that hash too */

struct leaf {
	uint32_t hash, first_item;
};

struct writer {
	struct content *content;
	struct node *directory;
	const struct item *items;
	struct leaf *leaves; /* and one more, whose first item is the end */
	size_t leaf_count;
	struct buf block;
};

static uint8_t type_of(const struct node *node)
{
	static const uint8_t types[] = {
		[S_IFREG >> 12] = EXT2_FT_REG_FILE, [S_IFDIR >> 12] = EXT2_FT_DIR,
		[S_IFCHR >> 12] = EXT2_FT_CHRDEV,   [S_IFBLK >> 12] = EXT2_FT_BLKDEV,
		[S_IFIFO >> 12] = EXT2_FT_FIFO,	    [S_IFLNK >> 12] = EXT2_FT_SYMLINK,
	};

	return types[node->metadata.mode >> 12];
}

static size_t record_len(const char *text)
{
	return 8 + ROUND_UP(strlen(text), 4);
}

/* A block's last record stretches to its end. */
static void add_record(struct buf *block, const struct node *node, const char *text, bool is_last)
{
	const size_t len = strlen(text);

	buf_u32(block, node->inode);
	buf_u16(block, (uint16_t)(is_last ? BLOCK_LEN - (block->len - 4) : record_len(text)));
	buf_u8(block, (uint8_t)len);
	buf_u8(block, type_of(node));
	buf_add(block, text, len);
	buf_add(block, "\0\0\0", ROUND_UP(len, 4) - len);
}

static void add_dots(struct writer *w, bool is_last)
{
	const struct node *self = w->directory;

	add_record(&w->block, self, ".", false);
	add_record(&w->block, self->name ? self->name->parent : self, "..", is_last);
}

static int end_block(struct writer *w, struct error *err)
{
	const size_t len = w->block.len;

	w->block.len = 0;
	w->directory->size += BLOCK_LEN;
	return content_write(w->content, w->directory->size - BLOCK_LEN, w->block.data, len, err);
}

static int write_items(struct writer *w, size_t first, size_t end, struct error *err)
{
	for (size_t i = first; i < end; i++)
		add_record(&w->block, w->items[i].name->node, w->items[i].name->text, i + 1 == end);
	return end_block(w, err);
}

static int compare_items(const void *left, const void *right)
{
	const struct item *a = left, *b = right;

	if (a->hash != b->hash)
		return a->hash < b->hash ? -1 : 1;
	return strcmp(a->name->text, b->name->text);
}

static struct item item_of(const struct name *name)
{
	static const uint32_t seed[] = DIRECTORY_HASH_SEED;
	ext2_dirhash_t hash = 0, minor;

	ext2fs_dirhash(EXT2_HASH_HALF_MD4_UNSIGNED, name->text, (int)strlen(name->text), seed,
		       &hash, &minor);
	return (struct item){ MIN(hash, HASH_MAX), name };
}

/* Hashes are spread evenly, so with a bucket for each item this takes linear time. */
static struct item *sort_items(const struct item *items, size_t count)
{
	AUTO_FREE uint32_t *places = xcalloc(count + 1, sizeof(*places));
	struct item *sorted = xcalloc(count + 1, sizeof(*sorted));

	for (size_t i = 0; i < count; i++)
		places[items[i].hash * count >> 32]++;
	for (size_t bucket = 1; bucket <= count; bucket++)
		places[bucket] += places[bucket - 1];
	for (size_t i = 0; i < count; i++)
		sorted[--places[items[i].hash * count >> 32]] = items[i];
	for (size_t bucket = 0; bucket < count; bucket++)
		qsort(sorted + places[bucket], places[bucket + 1] - places[bucket], sizeof(*sorted),
		      compare_items);
	return sorted;
}

struct item *directory_list(const struct node *directory, size_t *count)
{
	AUTO_BUF struct buf list = { 0 };

	LIST_EACH(name, &directory->children, struct name, sibling) {
		const struct item item = item_of(name);

		buf_add(&list, &item, sizeof(item));
	}
	*count = list.len / sizeof(struct item);
	return sort_items((const void *)list.data, *count);
}

static void cut_into_leaves(struct writer *w, size_t count)
{
	size_t used = BLOCK_LEN;

	for (uint32_t i = 0; i < count; i++) {
		const uint32_t hash = w->items[i].hash;
		const size_t len = record_len(w->items[i].name->text);

		used += len;
		if (used <= BLOCK_LEN)
			continue;
		used = len;
		w->leaves[w->leaf_count++] =
			(struct leaf){ i && w->items[i - 1].hash == hash ? hash | CONTINUED : hash,
				       i };
	}
	w->leaves[w->leaf_count].first_item = (uint32_t)count;
}

/* Lists `count` blocks from `block`. The first starts with `leaf`, and each has `stride` leaves. */
static int write_slots(struct writer *w, size_t block, size_t count, size_t leaf, size_t stride,
		       struct error *err)
{
	buf_u16(&w->block, (uint16_t)((BLOCK_LEN - w->block.len) / sizeof(struct ext2_dx_entry)));
	buf_u16(&w->block, (uint16_t)count);
	for (size_t i = 0; i < count; i++) {
		if (i)
			buf_u32(&w->block, w->leaves[leaf + i * stride].hash);
		buf_u32(&w->block, (uint32_t)(block + i));
	}
	return end_block(w, err);
}

static int write_root(struct writer *w, size_t inner_count, struct error *err)
{
	const struct ext2_dx_root_info info = { .hash_version = EXT2_HASH_HALF_MD4,
						.info_length = sizeof(info),
						.indirect_levels = inner_count > 0 };

	add_dots(w, true);
	buf_add(&w->block, &info, sizeof(info));
	if (inner_count)
		return write_slots(w, 1, inner_count, 0, INNER_SLOTS, err);
	return write_slots(w, 1, w->leaf_count, 0, 1, err);
}

/* Two levels hold 3.8 million names of the greatest length. */
static int write_indexed(struct writer *w, size_t count, struct error *err)
{
	AUTO_FREE struct leaf *leaves = xcalloc(count + 1, sizeof(*leaves));
	size_t inner_count;

	w->leaves = leaves;
	cut_into_leaves(w, count);
	inner_count = w->leaf_count > ROOT_SLOTS ? (w->leaf_count - 1) / INNER_SLOTS + 1 : 0;
	if (write_root(w, inner_count, err) < 0)
		return -1;
	for (size_t leaf = 0; leaf < inner_count * INNER_SLOTS; leaf += INNER_SLOTS) {
		buf_u32(&w->block, 0); /* it looks like a block with no names */
		buf_u32(&w->block, BLOCK_LEN);
		if (write_slots(w, 1 + inner_count + leaf, MIN(w->leaf_count - leaf, INNER_SLOTS),
				leaf, 1, err) < 0)
			return -1;
	}
	for (size_t i = 0; i < w->leaf_count; i++)
		if (write_items(w, leaves[i].first_item, leaves[i + 1].first_item, err) < 0)
			return -1;
	return 0;
}

int directory_write(struct content *content, struct node *directory, const struct item *items,
		    size_t count, struct error *err)
{
	struct writer w = { content, directory, .items = items };
	size_t len = 2UL * DOT_LEN;
	int result;

	for (size_t i = 0; i < count; i++)
		len += record_len(items[i].name->text);
	if (len > BLOCK_LEN) {
		result = write_indexed(&w, count, err);
	} else {
		add_dots(&w, count == 0);
		result = write_items(&w, 0, count, err);
	}
	buf_free(&w.block);
	return result < 0 ? -1 : content_end(content, &directory->runs, err);
}
