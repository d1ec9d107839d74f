#include "virtio/test_driver.h"

#include <errno.h>
#include <sys/socket.h>

#include "lib/guest_protocol.h"
#include "virtio/stream.h"

#define INBOX MIB
#define OUTBOX (2 * MIB)
#define HEADER_LEN sizeof(struct virtio_vsock_hdr)

enum { RECEIVE, TRANSMIT };

static struct virtio_vsock_hdr ours, got; /* the guest's next packet, and the host's last */
static bool inbox_offered;
static int host;

/* Gives the operation of the host's next packet, or 0 if it has none. */
static uint16_t next_packet(void)
{
	if (!inbox_offered)
		OFFER(RECEIVE, WRITES(INBOX, PAGE_LEN));
	device_serve(device);
	loop_turn(0);
	inbox_offered = rings[RECEIVE].used->idx != rings[RECEIVE].avail->idx;
	memcpy(&got, memory.ram + INBOX, HEADER_LEN);
	return inbox_offered ? 0 : got.op;
}

static void send_packet(uint16_t op, uint32_t len, uint32_t claimed_len)
{
	ours.op = op;
	ours.len = claimed_len;
	memcpy(memory.ram + OUTBOX, &ours, HEADER_LEN);
	OFFER(TRANSMIT, READS(OUTBOX, (uint32_t)HEADER_LEN + len));
	device_serve(device);
}

static void dial(void)
{
	int pair[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair), 0);
	host = pair[0];
	vsock_connect(device, pair[1], GUEST_PORT_CALL, true);
}

static ssize_t host_read(void)
{
	static uint8_t bytes[MIB];

	return read(host, bytes, sizeof(bytes));
}

static int set_up(UNUSED void **state)
{
	driver_open();
	attach(vsock_new());
	start();
	inbox_offered = false;
	dial();
	assert_int_equal(next_packet(), VIRTIO_VSOCK_OP_REQUEST);
	ours = (struct virtio_vsock_hdr){
		.src_cid = got.dst_cid,
		.dst_cid = got.src_cid,
		.src_port = got.dst_port,
		.dst_port = got.src_port,
		.type = VIRTIO_VSOCK_TYPE_STREAM,
		.buf_alloc = 10,
	};
	send_packet(VIRTIO_VSOCK_OP_RESPONSE, 0, 0);
	return 0;
}

static int tear_down(UNUSED void **state)
{
	set(VIRTIO_MMIO_STATUS, 0);
	driver_close();
	drop_fd(&host);
	return 0;
}

static void the_host_sends_no_more_than_the_guest_has_room_for(UNUSED void **state)
{
	assert_int_equal(write(host, "0123456789abcde", 15), 15);
	assert_int_equal(next_packet(), VIRTIO_VSOCK_OP_RW);
	assert_int_equal(got.len, 10);
	assert_int_equal(next_packet(), 0);
	ours.fwd_cnt = 10;
	send_packet(VIRTIO_VSOCK_OP_CREDIT_UPDATE, 0, 0);
	assert_int_equal(next_packet(), VIRTIO_VSOCK_OP_RW);
	assert_int_equal(got.len, 5);
	assert_memory_equal(memory.ram + INBOX + HEADER_LEN, "abcde", 5);
}

/* Sends while the host gives credit, as an honest guest does. Gives how much. */
static uint32_t send_until_stalled(void)
{
	uint32_t sent = 0, consumed = 0;

	while (sent - consumed < STREAM_WINDOW) {
		send_packet(VIRTIO_VSOCK_OP_RW, 32 * KIB, 32 * KIB);
		sent += 32 * KIB;
		assert_in_range(sent, 0, 4 * MIB);
		if (next_packet())
			consumed = got.fwd_cnt;
		if (sent - consumed + 32 * KIB > STREAM_WINDOW)
			break;
	}
	return sent;
}

static void all_that_a_guest_sent_arrives_although_it_has_closed(UNUSED void **state)
{
	uint32_t sent = send_until_stalled(), received = 0;
	ssize_t len;

	send_packet(VIRTIO_VSOCK_OP_RST, 0, 0);
	while ((len = host_read()) != 0) {
		assert_true(len > 0);
		received += (uint32_t)len;
		loop_turn(0);
	}
	assert_int_equal(received, sent);
}

static void a_held_call_passes_nothing_and_loses_nothing(UNUSED void **state)
{
	vsock_hold_calls(device, true);
	send_packet(VIRTIO_VSOCK_OP_RW, 3, 3);
	send_packet(VIRTIO_VSOCK_OP_RST, 0, 0);
	loop_turn(0);
	assert_int_equal(host_read(), -1);
	assert_true(vsock_has_calls(device));
	vsock_hold_calls(device, false);
	assert_int_equal(host_read(), 3);
	assert_int_equal(host_read(), 0);
	assert_false(vsock_has_calls(device));
}

static void a_guest_that_ignores_its_credit_is_reset(UNUSED void **state)
{
	send_until_stalled();
	send_packet(VIRTIO_VSOCK_OP_RW, 64 * KIB, 64 * KIB);
	assert_int_equal(next_packet(), VIRTIO_VSOCK_OP_RST);
}

static void a_packet_that_overstates_its_length_passes_nothing(UNUSED void **state)
{
	send_packet(VIRTIO_VSOCK_OP_RW, 4, 5);
	assert_int_equal(next_packet(), VIRTIO_VSOCK_OP_RST);
	assert_int_equal(host_read(), 0);
}

static void a_guest_can_open_nothing(UNUSED void **state)
{
	ours.dst_port = 22;
	send_packet(VIRTIO_VSOCK_OP_REQUEST, 0, 0);
	assert_int_equal(next_packet(), VIRTIO_VSOCK_OP_RST);
	assert_int_equal(got.src_port, 22);
	send_packet(VIRTIO_VSOCK_OP_RST, 0, 0);
	assert_int_equal(next_packet(), 0);
}

static void each_direction_closes_on_its_own(UNUSED void **state)
{
	shutdown(host, SHUT_WR);
	assert_int_equal(next_packet(), VIRTIO_VSOCK_OP_SHUTDOWN);
	assert_int_equal(got.flags, VIRTIO_VSOCK_SHUTDOWN_SEND);
	send_packet(VIRTIO_VSOCK_OP_RW, 3, 3);
	assert_int_equal(host_read(), 3);
	ours.flags = VIRTIO_VSOCK_SHUTDOWN_SEND;
	send_packet(VIRTIO_VSOCK_OP_SHUTDOWN, 0, 0);
	assert_int_equal(host_read(), 0);
	assert_int_equal(next_packet(), VIRTIO_VSOCK_OP_RST);
}

static void a_host_that_hangs_up_resets_the_stream(UNUSED void **state)
{
	drop_fd(&host);
	assert_int_equal(next_packet(), VIRTIO_VSOCK_OP_RST);
}

static void a_restored_guest_is_told_that_its_streams_are_gone(UNUSED void **state)
{
	AUTO_BUF struct buf saved = { 0 };
	struct reader r;

	device_pause(device);
	device_save(device, &saved);
	set(VIRTIO_MMIO_STATUS, 0);
	device_serve(device);
	close(host);
	attach(vsock_new());
	r = buf_reader(&saved);
	assert_ok(device_restore(device, &r, &err));
	device_resume(device);
	dial();
	assert_int_equal(next_packet(), VIRTIO_VSOCK_OP_RST);
	assert_int_equal(got.src_port, ours.dst_port);
	assert_int_equal(next_packet(), VIRTIO_VSOCK_OP_REQUEST);
	assert_int_not_equal(got.src_port, ours.dst_port);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_host_sends_no_more_than_the_guest_has_room_for),
		TEST(all_that_a_guest_sent_arrives_although_it_has_closed),
		TEST(a_held_call_passes_nothing_and_loses_nothing),
		TEST(a_guest_that_ignores_its_credit_is_reset),
		TEST(a_packet_that_overstates_its_length_passes_nothing),
		TEST(a_guest_can_open_nothing),
		TEST(each_direction_closes_on_its_own),
		TEST(a_host_that_hangs_up_resets_the_stream),
		TEST(a_restored_guest_is_told_that_its_streams_are_gone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
