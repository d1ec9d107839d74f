#include "virtio/test_driver.h"

static const uint8_t zeros[64];

static int set_up(UNUSED void **state)
{
	driver_open();
	attach(rng_new());
	start();
	return 0;
}

static int tear_down(UNUSED void **state)
{
	driver_close();
	return 0;
}

static void a_kick_serves_a_chain_and_interrupts_once_until_acknowledged(UNUSED void **state)
{
	for (uint16_t round = 1; round <= 2; round++) {
		OFFER(0, WRITES(MIB, 8), WRITES(2 * MIB, 24));
		set(VIRTIO_MMIO_QUEUE_NOTIFY, 0);
		loop_turn(-1);
		assert_int_equal(rings[0].used->idx, round);
	}
	assert_int_equal(last_written(0), 32);
	assert_memory_not_equal(memory.ram + 2 * MIB, zeros, 24);
	assert_memory_equal(memory.ram + 2 * MIB + 24, zeros, sizeof(zeros));
	assert_int_equal(interrupts, 1);
	set(VIRTIO_MMIO_INTERRUPT_ACK, get(VIRTIO_MMIO_INTERRUPT_STATUS));
	OFFER(0, WRITES(MIB, 8));
	device_serve(device);
	assert_int_equal(interrupts, 2);
}

static void all_that_a_device_writes_is_noted_for_the_next_capture(UNUSED void **state)
{
	const size_t pages = memory.written.pages, ring = gpa_of(rings[0].used) / PAGE_LEN;
	const size_t data = MIB / PAGE_LEN;

	pageset_remove(&memory.written, 0, pages);
	OFFER(0, READS(2 * MIB, 8), WRITES(MIB + PAGE_LEN - 1, 2));
	device_serve(device);
	assert_int_equal(pageset_find(&memory.written, 0, pages, true), ring);
	assert_int_equal(pageset_find(&memory.written, ring + 1, pages, true), data);
	assert_int_equal(pageset_find(&memory.written, data, pages, false), data + 2);
	assert_int_equal(pageset_find(&memory.written, data + 2, pages, true), pages);
}

static void ring_indexes_wrap(UNUSED void **state)
{
	for (uint32_t i = 1; i <= UINT16_MAX + 10; i++) {
		OFFER(0, WRITES(MIB, 1));
		device_serve(device);
		assert_int_equal(rings[0].used->idx, (uint16_t)i);
	}
}

static void assert_broken(void)
{
	device_serve(device);
	assert_true(needs_reset());
	assert_int_equal(rings[0].used->idx, 0);
	start();
	assert_false(needs_reset());
}

static struct error last_cause;
static unsigned cause_count;

static void note_cause(const struct error *cause)
{
	last_cause = *cause;
	cause_count++;
}

static void a_broken_queue_is_reported_once_and_by_name(UNUSED void **state)
{
	device->on_broken = note_cause;
	OFFER(0, WRITES(MIB, 8));
	device_serve(device);
	assert_int_equal(cause_count, 0);
	OFFER(0, WRITES(MIB, 0));
	device_serve(device);
	device_serve(device);
	assert_int_equal(cause_count, 1);
	assert_string_equal(last_cause.text, "the guest corrupted queue 0 of its rng device");
}

static void a_malformed_chain_stops_the_device_until_it_is_reset(UNUSED void **state)
{
	OFFER(0, WRITES(RAM_LEN - 4, 8));
	assert_broken();
	OFFER(0, WRITES(UINT64_MAX - 3, 8));
	assert_broken();
	OFFER(0, WRITES(MIB, 0));
	assert_broken();
	OFFER(0, WRITES(MIB, 8), READS(MIB, 8));
	assert_broken();
	OFFER(0, { MIB, 16, VRING_DESC_F_INDIRECT });
	assert_broken();
	OFFER(0, WRITES(MIB, 8), WRITES(MIB, 8));
	rings[0].desc[0].next = 0;
	assert_broken();
	OFFER(0, WRITES(MIB, 8), WRITES(MIB, 8));
	rings[0].desc[0].next = RING_SIZE;
	assert_broken();
	OFFER(0, WRITES(MIB, 8));
	rings[0].avail->ring[0] = RING_SIZE;
	assert_broken();
	OFFER(0, WRITES(MIB, 8));
	rings[0].avail->idx = RING_SIZE + 1;
	assert_broken();
}

static void the_device_cannot_be_made_to_write_the_image(UNUSED void **state)
{
	AUTO_FD int image = test_file(2 * MIB);

	assert_ok(memory_add_image(&memory, image, &err));
	OFFER(0, WRITES(memory.regions[REGION_IMAGE].gpa, 8));
	assert_broken();
}

static void an_unsound_queue_does_not_start(UNUSED void **state)
{
	static const uint32_t layouts[][2] = {
		{ 0, 0 }, { 12, 0 }, { 32, 0 }, { 16, 8 }, { 16, RAM_LEN - 128 },
	};

	for (size_t i = 0; i < ARRAY_LEN(layouts); i++) {
		negotiate();
		set(VIRTIO_MMIO_QUEUE_NUM, layouts[i][0]);
		set(VIRTIO_MMIO_QUEUE_DESC_LOW, layouts[i][1]);
		set(VIRTIO_MMIO_QUEUE_READY, 1);
		assert_int_equal(get(VIRTIO_MMIO_QUEUE_READY), 0);
	}
}

static void a_running_queue_cannot_be_moved_or_resized(UNUSED void **state)
{
	set(VIRTIO_MMIO_QUEUE_NUM, 32768);
	set(VIRTIO_MMIO_QUEUE_USED_LOW, RAM_LEN);
	set(VIRTIO_MMIO_QUEUE_READY, 0);
	set(VIRTIO_MMIO_QUEUE_SEL, 7);
	set(VIRTIO_MMIO_QUEUE_NUM, 1);
	assert_int_equal(get(VIRTIO_MMIO_QUEUE_NUM_MAX), 0);
	assert_int_equal(device->regs.queues[0].layout.size, RING_SIZE);
	OFFER(0, WRITES(MIB, 8));
	device_serve(device);
	assert_int_equal(rings[0].used->idx, 1);
}

static void features_that_were_not_offered_are_refused(UNUSED void **state)
{
	set(VIRTIO_MMIO_STATUS, 0);
	set(VIRTIO_MMIO_DRIVER_FEATURES_SEL, 1);
	set(VIRTIO_MMIO_DRIVER_FEATURES, 1 | 1 << (VIRTIO_F_RING_PACKED - 32));
	set(VIRTIO_MMIO_STATUS, RUNNING);
	assert_int_equal(get(VIRTIO_MMIO_STATUS),
			 VIRTIO_CONFIG_S_ACKNOWLEDGE | VIRTIO_CONFIG_S_DRIVER);
}

static void a_request_made_during_a_pause_is_served_after_a_restore(UNUSED void **state)
{
	AUTO_BUF struct buf saved = { 0 };
	struct reader r;

	OFFER(0, WRITES(MIB, 8));
	device_serve(device);
	device_pause(device);
	OFFER(0, WRITES(MIB, 5));
	device_serve(device);
	assert_int_equal(rings[0].used->idx, 1);
	device_save(device, &saved);
	attach(rng_new());
	r = buf_reader(&saved);
	assert_ok(device_restore(device, &r, &err));
	assert_true(reader_done(&r));
	device_resume(device);
	loop_turn(-1);
	assert_int_equal(rings[0].used->idx, 2);
	assert_int_equal(last_written(0), 5);
}

static void saved_state_is_checked_as_the_registers_are(UNUSED void **state)
{
	/* The device's id, its features, the queue's size, and the top of its descriptors' address.
	 */
	static const size_t offsets[] = { 0, 20, 32, 43 };
	AUTO_BUF struct buf saved = { 0 };

	device_pause(device);
	device_save(device, &saved);
	for (size_t i = 0; i < ARRAY_LEN(offsets); i++) {
		struct reader r = buf_reader(&saved);

		attach(rng_new());
		saved.data[offsets[i]] ^= 1;
		assert_fails(device_restore(device, &r, &err), ERR_INVALID,
			     "rng device is malformed");
		saved.data[offsets[i]] ^= 1;
	}
}

static void reported_pages_go_back_to_the_host(UNUSED void **state)
{
	attach(balloon_new());
	start();
	memset(memory.ram + MIB, 1, 3 * PAGE_LEN);
	OFFER(2, WRITES(MIB, PAGE_LEN), WRITES(MIB + PAGE_LEN, 100));
	OFFER(0, WRITES(MIB + 2 * PAGE_LEN, PAGE_LEN));
	device_serve(device);
	assert_int_equal(memory.ram[MIB], 0);
	assert_int_equal(pageset_find(&memory.written, 256, 512, true), 257);
	assert_int_equal(memory.ram[MIB + PAGE_LEN], 1);
	assert_int_equal(memory.ram[MIB + 2 * PAGE_LEN], 1);
}

static void configuration_space_reads_as_zero_past_its_end(UNUSED void **state)
{
	uint64_t value;

	attach(pmem_new(&(struct region){ .gpa = 4 * GIB, .len = 0x1122334455667788 }));
	assert_int_equal(get(VIRTIO_MMIO_CONFIG + 4), 1);
	device_mmio_read(device, VIRTIO_MMIO_CONFIG + 12, &value, sizeof(value));
	assert_int_equal(value, 0x11223344);
	assert_int_equal(get(DEVICE_MMIO_LEN - 4), 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_kick_serves_a_chain_and_interrupts_once_until_acknowledged),
		TEST(all_that_a_device_writes_is_noted_for_the_next_capture),
		TEST(ring_indexes_wrap),
		TEST(a_broken_queue_is_reported_once_and_by_name),
		TEST(a_malformed_chain_stops_the_device_until_it_is_reset),
		TEST(the_device_cannot_be_made_to_write_the_image),
		TEST(an_unsound_queue_does_not_start),
		TEST(a_running_queue_cannot_be_moved_or_resized),
		TEST(features_that_were_not_offered_are_refused),
		TEST(a_request_made_during_a_pause_is_served_after_a_restore),
		TEST(saved_state_is_checked_as_the_registers_are),
		TEST(reported_pages_go_back_to_the_host),
		TEST(configuration_space_reads_as_zero_past_its_end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
