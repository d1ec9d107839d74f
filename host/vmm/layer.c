/*
 * layer.c - writing and mapping memory layers.
 * Runs in: vmm. Trusts: nothing in a layer, which another vmm wrote.
 */
#include "layer.h"

#include <string.h>
#include <sys/mman.h>

#include "lib/file.h"

#define MAGIC "RDMEMORY"
#define HEADER_LEN 24
#define EXTENT_LEN 16
#define LOWEST_EXTENTS_MAX 32 /* gaps in a lowest layer are holes, so bridging them is free */

static int map_extents(struct memory *memory, int fd, struct reader table, uint64_t file_len,
		       struct error *err)
{
	for (uint64_t floor = 0; table.left;) {
		uint64_t offset = reader_u64(&table);
		uint64_t len = reader_u64(&table);

		if (offset < floor || offset > memory->ram_len || len > memory->ram_len - offset ||
		    len == 0 || (offset | len) % PAGE_LEN)
			return fail(err, ERR_INVALID, "a memory layer has a malformed extent");
		floor = offset + len;
		if (LAYER_DATA_OFFSET + floor > file_len)
			return fail(err, ERR_INVALID, "a memory layer is cut short");
		if (mmap(memory->ram + offset, len, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, fd,
			 (off_t)(LAYER_DATA_OFFSET + offset)) == MAP_FAILED)
			return fail_errno(err, "map a memory layer");
	}
	return 0;
}

int layer_map(struct memory *memory, int fd, struct error *err)
{
	AUTO_FREE uint8_t *table = NULL;
	uint8_t header[HEADER_LEN];
	struct reader r = reader_of(header, sizeof(header));
	off_t file_len = lseek(fd, 0, SEEK_END);
	uint32_t version;
	size_t count;

	if (file_len < 0 || fd_read_at(fd, header, sizeof(header), 0) < 0 ||
	    memcmp(reader_take(&r, strlen(MAGIC)), MAGIC, strlen(MAGIC)) != 0)
		return fail(err, ERR_INVALID, "the saved memory is not a memory layer");
	version = reader_u32(&r);
	count = reader_u32(&r);
	if (version != LAYER_VERSION)
		return fail(err, ERR_INCOMPATIBLE, "memory layer version %u is unknown", version);
	if (reader_u64(&r) != memory->ram_len)
		return fail(err, ERR_INVALID, "a memory layer is for another size of memory");
	if (count > LAYER_EXTENTS_MAX)
		return fail(err, ERR_INVALID, "a memory layer has too many extents");
	table = xcalloc(count + 1, EXTENT_LEN);
	if (fd_read_at(fd, table, count * EXTENT_LEN, HEADER_LEN) < 0)
		return fail_errno(err, "read a memory layer");
	return map_extents(memory, fd, reader_of(table, count * EXTENT_LEN), (uint64_t)file_len,
			   err);
}

/* Gives a byte per page: 1 if it holds anything but zeros. */
static uint8_t *find_used_pages(const struct memory *memory, bool pristine)
{
	static const uint8_t zeros[PAGE_LEN];
	size_t pages = memory->ram_len / PAGE_LEN;
	uint8_t *used = xcalloc(pages, 1);

	/* The appliance has no swap, so a page that was touched is resident. */
	if (!pristine || mincore(memory->ram, memory->ram_len, used) < 0)
		memset(used, 1, pages);
	for (size_t i = 0; i < pages; i++)
		used[i] = (used[i] & 1) && memcmp(memory->ram + i * PAGE_LEN, zeros, PAGE_LEN) != 0;
	return used;
}

/* Encodes the runs of used pages, bridging gaps of up to `gap` pages. */
static struct buf list_extents(const uint8_t *used, size_t pages, size_t gap)
{
	struct buf table = { 0 };

	for (size_t first = 0; first < pages; first++) {
		size_t last = first;

		if (!used[first])
			continue;
		for (size_t i = first + 1; i < pages && i - last <= gap + 1; i++)
			if (used[i])
				last = i;
		buf_u64(&table, first * PAGE_LEN);
		buf_u64(&table, (last - first + 1) * PAGE_LEN);
		first = last;
	}
	return table;
}

static int write_header(const struct memory *memory, const uint8_t *used, int fd)
{
	AUTO_BUF struct buf header = { 0 };
	AUTO_BUF struct buf table = { 0 };
	size_t gap = 16;

	do {
		buf_free(&table);
		table = list_extents(used, memory->ram_len / PAGE_LEN, gap);
		gap *= 2;
	} while (table.len / EXTENT_LEN > LOWEST_EXTENTS_MAX);
	buf_add(&header, MAGIC, strlen(MAGIC));
	buf_u32(&header, LAYER_VERSION);
	buf_u32(&header, (uint32_t)(table.len / EXTENT_LEN));
	buf_u64(&header, memory->ram_len);
	buf_add(&header, table.data, table.len);
	return fd_write_at(fd, header.data, header.len, 0);
}

static int write_pages(const struct memory *memory, const uint8_t *used, int fd)
{
	AUTO_BUF struct buf runs = list_extents(used, memory->ram_len / PAGE_LEN, 0);

	for (struct reader r = buf_reader(&runs); r.left;) {
		uint64_t offset = reader_u64(&r);
		uint64_t len = reader_u64(&r);

		if (fd_write_at(fd, memory->ram + offset, len, LAYER_DATA_OFFSET + offset) < 0)
			return -1;
	}
	return 0;
}

int layer_save(const struct memory *memory, bool pristine, int fd, struct error *err)
{
	AUTO_FREE uint8_t *used = find_used_pages(memory, pristine);

	if (write_pages(memory, used, fd) < 0 || write_header(memory, used, fd) < 0)
		return fail_errno(err, "save the guest's memory");
	return 0;
}
