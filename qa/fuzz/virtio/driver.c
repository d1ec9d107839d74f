/*
 * driver.c - carries out the steps of driver.h, and checks what every device must hold to: it
 * touches only guest memory, claims no more than it was offered, notes each page that it writes,
 * and comes back from its saved state as it was.
 *
 * The devices are compiled to call __sanitizer_cov_loadN() before each load. That is where memory
 * changes under them: as a vCPU would change it, but in the same way in every run.
 */
#include "virtio/test_driver.h"

#include "dirty.h"
#include "driver.h"

#define LOW_LEN MIB
#define FUZZED_LEN (LOW_LEN + 64 * KIB) /* the rest is above the hole */
#define GUARD_LEN (8 * GIB) /* more than any descriptor's length */
#define IMAGE_LEN (2 * MIB)
#define HEADS_MAX 256

static uint8_t
	expected[FUZZED_LEN]; /* RAM at the last save, and what the guest has written since */
static struct device_type type;
static size_t offered[DEVICE_QUEUES_MAX][HEADS_MAX]; /* the most room that a head has had */

static struct {
	struct reader changes;
	uint8_t reads_left;
} race;

static void before_load(uint8_t *at, size_t len)
{
	const size_t offset = (uintptr_t)at - (uintptr_t)memory.ram;

	if (offset > FUZZED_LEN - len || race.changes.left < len || race.reads_left--)
		return;
	reader_copy(&race.changes, at, len);
	memcpy(expected + offset, at, len);
	race.reads_left = reader_u8(&race.changes);
}

#define ON_LOAD(len)                              \
	void __sanitizer_cov_load##len(void *at); \
	void __sanitizer_cov_load##len(void *at)  \
	{                                         \
		if (race.changes.left)            \
			before_load(at, len);     \
	}

ON_LOAD(1)
ON_LOAD(2)
ON_LOAD(4)
ON_LOAD(8)

static bool lies_in(const struct iovec *part, const struct region *region)
{
	const uint64_t offset = (uintptr_t)part->iov_base - (uintptr_t)region->at;

	return offset < region->len && part->iov_len <= region->len - offset;
}

/* The kernel reads and writes some of these, out of the sanitizers' sight. */
static void check_span(const struct span *span, bool is_written)
{
	size_t len = 0;

	for (const struct iovec *part = span->parts; part < span->parts + span->count; part++) {
		assert_true(lies_in(part, &memory.regions[REGION_LOW_RAM]) ||
			    lies_in(part, &memory.regions[REGION_HIGH_RAM]) ||
			    (!is_written && lies_in(part, &memory.regions[REGION_IMAGE])));
		len += part->iov_len;
	}
	assert_int_equal(len, span->len);
}

WRAP(bool, queue_pop, struct queue *queue, struct chain *chain)
{
	size_t *room;

	if (!__real_queue_pop(queue, chain))
		return false;
	assert_in_range(chain->head, 0, queue->layout.size - 1);
	assert_in_range(chain->readable.count + chain->writable.count, 1, CHAIN_PARTS_MAX);
	assert_in_range(queue->budget, 0, queue->layout.size - 1);
	check_span(&chain->readable, false);
	check_span(&chain->writable, true);
	room = &offered[queue - device->regs.queues][chain->head];
	*room = MAX(*room, chain->writable.len);
	return true;
}

WRAP(void, queue_push, struct queue *queue, uint16_t head, size_t written)
{
	assert_in_range(head, 0, queue->layout.size - 1);
	assert_in_range(written, 0, offered[queue - device->regs.queues][head]);
	__real_queue_push(queue, head, written);
}

WRAP(void, dirty_discard, const struct memory *from, void *at, size_t len)
{
	memset(expected + ((uint8_t *)at - memory.ram), 0, len);
	__real_dirty_discard(from, at, len);
}

/* A page that a device changed without noting it would be missing from the next snapshot. */
static void capture_memory(void)
{
	for (size_t page = 0; page < memory.written.pages; page++) {
		const size_t at = page * PAGE_LEN;

		if (pageset_find(&memory.written, page, page + 1, true) == page)
			memcpy(expected + at, memory.ram + at, PAGE_LEN);
		else
			assert_true(memcmp(expected + at, memory.ram + at, PAGE_LEN) == 0);
	}
	pageset_remove(&memory.written, 0, memory.written.pages);
}

/* One with a thread of its own is served from the loop instead, so that a run can be repeated. */
static void open_device(void)
{
	struct device *opened = fuzzed_device.open(&memory);

	type = *opened->type;
	type.own_thread = false;
	opened->type = &type;
	device_count = 0;
	attach(opened);
}

static void close_device(void)
{
	set(VIRTIO_MMIO_STATUS, 0);
	device_pause(device);
	if (fuzzed_device.close)
		fuzzed_device.close(device);
	watch_close(&device->kick_watch);
	free(device);
}

static bool restore(struct reader state)
{
	close_device();
	open_device();
	return device_restore(device, &state, &err) == 0 && reader_done(&state);
}

static void save_and_restore(void)
{
	AUTO_BUF struct buf saved = { 0 }, again = { 0 };

	device_pause(device);
	capture_memory();
	device_kick(device);
	loop_turn(0);
	assert_int_equal(pageset_find(&memory.written, 0, memory.written.pages, true),
			 memory.written.pages);
	device_save(device, &saved);
	assert_true(restore(buf_reader(&saved)));
	device_save(device, &again);
	assert_int_equal(again.len, saved.len);
	assert_memory_equal(again.data, saved.data, saved.len);
	device_resume(device);
}

static void load(struct reader state)
{
	if (!restore(state)) { /* a vmm would end here */
		close_device();
		open_device();
	}
	device_resume(device);
}

static void access_register(struct reader args, bool is_write)
{
	const uint64_t offset = reader_u16(&args) % DEVICE_MMIO_LEN;
	const size_t len = 1U << reader_u8(&args) % 4;
	const uint64_t value = reader_u64(&args);
	AUTO_FREE void *data = memcpy(xcalloc(len, 1), &value, len);

	if (is_write)
		device_mmio_write(device, offset, data, len);
	else
		device_mmio_read(device, offset, data, len);
}

static void write_memory(struct reader args)
{
	const size_t at = reader_u32(&args) % FUZZED_LEN, len = MIN(args.left, FUZZED_LEN - at);

	memcpy(memory.ram + at, args.at, len);
	memcpy(expected + at, args.at, len);
}

static void offer_chain(struct reader args)
{
	const size_t queue = reader_u8(&args) % type.queue_count;
	struct part parts[RING_SIZE];
	size_t count = 0;

	if (!rings[queue].desc)
		return;
	for (; args.left && !args.bad && count < RING_SIZE; count++) {
		parts[count].gpa = reader_u64(&args);
		parts[count].len = reader_u32(&args);
		parts[count].flags = reader_u16(&args);
	}
	offer(queue, parts, count);
	memcpy(expected + gpa_of(rings[queue].desc), rings[queue].desc, PAGE_LEN);
}

static void step(uint8_t op, struct reader args)
{
	if (op == 'S') {
		start();
		memset(expected, 0, LOW_LEN);
	} else if (op == 'M' || op == 'm') {
		access_register(args, op == 'M');
	} else if (op == 'W') {
		write_memory(args);
	} else if (op == 'O') {
		offer_chain(args);
	} else if (op == 'K') {
		set(VIRTIO_MMIO_QUEUE_NOTIFY, 0);
	} else if (op == 'X') {
		race.reads_left = reader_u8(&args);
		race.changes = args;
	} else if (op == 'N') {
		capture_memory();
	} else if (op == 'P') {
		save_and_restore();
	} else if (op == 'L') {
		load(args);
	} else if (fuzzed_device.step) {
		fuzzed_device.step(device, op, args);
	}
	loop_turn(0);
	if (fuzzed_device.check)
		fuzzed_device.check();
}

/* A small machine with all three regions, and nothing mapped on either side of its RAM. */
static void setup(void)
{
	uint8_t *guarded = mmap(NULL, 2 * GUARD_LEN, PROT_NONE,
				MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	AUTO_FD int image = test_file(IMAGE_LEN);

	assert_true(guarded != MAP_FAILED);
	assert_ok(loop_open(&err));
	assert_ok(memory_open(&memory, FUZZED_LEN, &err));
	memory.ram = mremap(memory.ram, FUZZED_LEN, FUZZED_LEN, MREMAP_MAYMOVE | MREMAP_FIXED,
			    guarded + GUARD_LEN);
	assert_true(memory.ram != MAP_FAILED);
	memory.regions[REGION_LOW_RAM] = (struct region){ 0, LOW_LEN, memory.ram, false };
	memory.regions[REGION_HIGH_RAM] =
		(struct region){ HIGH_RAM_GPA, FUZZED_LEN - LOW_LEN, memory.ram + LOW_LEN, false };
	assert_ok(memory_add_image(&memory, image, &err));
}

static void begin(void)
{
	memset(memory.ram, 0, FUZZED_LEN);
	memset(expected, 0, FUZZED_LEN);
	memset(rings, 0, sizeof(rings));
	memset(offered, 0, sizeof(offered));
	open_device();
	device_resume(device);
}

static void end(void)
{
	race.changes.left = 0;
	close_device();
	capture_memory();
}

const struct target target = { setup, begin, step, end };
