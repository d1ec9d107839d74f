/*
 * layers_fuzz.c - saved memory. If the layers are accepted, each page of RAM is that of the highest
 * layer that lists it, and reading it does not fault.
 *
 *   L  u16 pages, bytes   add a layer: a file of so many pages, which begins with the bytes
 *   A                     the guest has no siblings, so short extents are copied
 *   S                     afterwards, share the highest layer again
 */
#include "lib/test.h"

#include <limits.h>

#include "common/target.h"
#include "layer.h"
#include "layer_format.h"
#include "lib/file.h"

#define PAGES 256
#define LAYERS_MAX 4
#define LONG_RUN 128
#define FIRST_FD 64

static uint32_t count;
static bool is_alone, shares;

/* Each page ends with a mark of its own. */
static void add_layer(struct reader args)
{
	const uint32_t pages = reader_u16(&args) % (PAGES + 8);
	AUTO_FD int file = test_file(pages * PAGE_LEN);

	for (uint32_t page = 1; page <= pages; page++) {
		const uint32_t mark = count << 16 | page;

		assert_ok(fd_write_at(file, &mark, sizeof(mark), page * PAGE_LEN - sizeof(mark)));
	}
	assert_ok(fd_write_at(file, args.at, args.left, 0));
	assert_ok(dup2(file, FIRST_FD + (int)count++));
}

static void step(uint8_t op, struct reader args)
{
	if (op == 'L' && count < LAYERS_MAX)
		add_layer(args);
	is_alone |= op == 'A';
	shares |= op == 'S';
}

static uint32_t read_u32(int fd, uint64_t offset)
{
	uint32_t value;

	assert_ok(fd_read_at(fd, &value, sizeof(value), offset));
	return value;
}

/* The format as layer.h states it. */
static void apply_marks(int fd, uint32_t marks[PAGES])
{
	const uint64_t table_end = LAYER_HEADER_LEN + read_u32(fd, 12) * LAYER_EXTENT_LEN;
	uint64_t offset = ROUND_UP(table_end, PAGE_LEN);

	for (uint64_t at = LAYER_HEADER_LEN; at < table_end; at += LAYER_EXTENT_LEN) {
		const uint64_t first = read_u32(fd, at), end = first + read_u32(fd, at + 4);

		assert_in_range(end, 1, PAGES);
		for (uint64_t page = first; page < end; page++)
			marks[page] = read_u32(fd, (offset += PAGE_LEN) - sizeof(uint32_t));
	}
}

static void check_pages(const struct memory *memory)
{
	uint32_t marks[PAGES] = { 0 };

	for (uint32_t i = 0; i < count; i++)
		apply_marks(FIRST_FD + (int)i, marks);
	for (size_t page = 0; page < PAGES; page++)
		assert_memory_equal(memory->ram + (page + 1) * PAGE_LEN - sizeof(uint32_t),
				    &marks[page], sizeof(uint32_t));
}

/* What a standby would save of them: every long run, whole, and no short one. */
static void check_shareable(const struct pageset *pages)
{
	AUTO_PAGESET struct pageset kept = pageset_new(PAGES);

	memcpy(kept.words, pages->words, PAGES / CHAR_BIT);
	layer_keep_shareable(&kept);
	for (size_t first = 0, end; first < PAGES; first = end) {
		const bool is_listed = pageset_find(pages, first, PAGES, true) == first;
		const bool is_long = pageset_find(pages, first, PAGES, false) - first >= LONG_RUN;

		end = pageset_find(pages, first, PAGES, !is_listed);
		assert_int_equal(pageset_find(&kept, first, end, !is_long), end);
	}
}

static void end(void)
{
	AUTO_PAGESET struct pageset covered = pageset_new(PAGES);
	struct memory memory;

	assert_ok(memory_open(&memory, PAGES * PAGE_LEN, &err));
	if (count && layers_map(&memory, FIRST_FD, count, &covered, is_alone, &err) == 0) {
		for (int i = 0; shares && i < 2; i++)
			assert_ok(layer_share(&memory, FIRST_FD + (int)count - 1, &err));
		check_pages(&memory);
		check_shareable(&covered);
	} else if (count && shares) {
		layer_share(&memory, FIRST_FD + (int)count - 1, &err);
	}
	memory_close(&memory);
	while (count)
		close(FIRST_FD + (int)--count);
	is_alone = shares = false;
}

const struct target target = { .step = step, .end = end };
