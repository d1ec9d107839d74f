#include "virtio/test_driver.h"

#include <linux/virtio_net.h>
#include <sys/socket.h>

enum { RECEIVE, TRANSMIT };

static int wire[2]; /* as a TAP does, it keeps frames apart */

static int set_up(UNUSED void **state)
{
	assert_int_equal(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, wire), 0);
	driver_open();
	attach(net_new(wire[0], &err));
	start();
	return 0;
}

static int tear_down(UNUSED void **state)
{
	driver_close();
	return close(wire[0]) | close(wire[1]);
}

static void a_frame_goes_out_whole_unless_it_is_too_long(UNUSED void **state)
{
	char frame[64];

	memcpy(memory.ram + MIB + 12, "frame", 6);
	OFFER(TRANSMIT, READS(MIB, 70000));
	OFFER(TRANSMIT, READS(MIB, 12), READS(MIB + 12, 6));
	device_serve(device);
	assert_int_equal(rings[TRANSMIT].used->idx, 2);
	assert_int_equal(read(wire[1], frame, sizeof(frame)), 18);
	assert_string_equal(frame + 12, "frame");
}

static bool goes_out(uint8_t gso_type, uint16_t start, uint16_t offset)
{
	const struct virtio_net_hdr_v1 header = { .flags = VIRTIO_NET_HDR_F_NEEDS_CSUM,
						  .gso_type = gso_type,
						  .csum_start = start,
						  .csum_offset = offset };
	char frame[100];

	memcpy(memory.ram + MIB, &header, sizeof(header));
	OFFER(TRANSMIT, READS(MIB, sizeof(frame)));
	device_serve(device);
	return read(wire[1], frame, sizeof(frame)) == sizeof(frame);
}

static void no_checksum_may_land_on_an_address_or_a_port(UNUSED void **state)
{
	assert_true(goes_out(VIRTIO_NET_HDR_GSO_TCPV4, 34, 16));
	assert_true(goes_out(VIRTIO_NET_HDR_GSO_NONE, 34, 6));
	assert_false(goes_out(VIRTIO_NET_HDR_GSO_NONE, 34, 2));
	assert_false(goes_out(VIRTIO_NET_HDR_GSO_NONE, 20, 12));
	assert_false(goes_out(VIRTIO_NET_HDR_GSO_UDP, 34, 6));
}

static void a_frame_waits_until_enough_buffers_can_be_merged(UNUSED void **state)
{
	struct virtio_net_hdr_v1 header;
	uint8_t frame[2500];

	memset(frame, 0x5a, sizeof(frame));
	assert_int_equal(write(wire[1], frame, sizeof(frame)), sizeof(frame));
	OFFER(RECEIVE, WRITES(MIB, 1000));
	OFFER(RECEIVE, WRITES(2 * MIB, 1000));
	loop_turn(-1);
	assert_int_equal(rings[RECEIVE].used->idx, 0);
	OFFER(RECEIVE, WRITES(3 * MIB, 1000));
	device_serve(device);
	assert_int_equal(rings[RECEIVE].used->idx, 3);
	assert_int_equal(last_written(RECEIVE), 500);
	memcpy(&header, memory.ram + MIB, sizeof(header));
	assert_int_equal(header.num_buffers, 3);
	assert_memory_equal(memory.ram + 3 * MIB, frame, 500);
	assert_int_equal(memory.ram[3 * MIB + 500], 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_frame_goes_out_whole_unless_it_is_too_long),
		TEST(no_checksum_may_land_on_an_address_or_a_port),
		TEST(a_frame_waits_until_enough_buffers_can_be_merged),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
