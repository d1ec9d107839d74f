#include "channel.c" /* NOLINT(bugprone-suspicious-include): to stand near its limits */

#include "lib/test.h"

static struct trunk trunks[2];
static int ends[2]; /* of the first channel */

static void on_output(UNUSED struct trunk *trunk)
{
}

/* In pieces that split frames. */
static void turn(void)
{
	loop_turn(0);
	for (int i = 0; i < 2; i++) {
		const size_t len = MIN(trunks[i].out.len, 40001);

		buf_add(&trunks[!i].in, trunks[i].out.data, len);
		buf_consume(&trunks[i].out, len);
		trunk_resume(&trunks[i]);
		assert_ok(trunk_receive(&trunks[!i], &err));
	}
}

static void settle(void)
{
	for (int i = 0; i < 100; i++)
		turn();
}

static int set_up(UNUSED void **state)
{
	assert_ok(loop_open(&err));
	for (int i = 0; i < 2; i++) {
		int pair[2];

		assert_ok(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, pair));
		ends[i] = pair[0];
		trunk_open(&trunks[i], pair[1], i == 0, on_output);
	}
	return 0;
}

static int tear_down(UNUSED void **state)
{
	for (int i = 0; i < 2; i++) {
		trunk_close(&trunks[i]);
		close(ends[i]);
	}
	loop_close();
	return 0;
}

static void open_stream(int stream[2])
{
	stream[0] = gate_connect(ends[0], SOCK_STREAM);
	settle();
	stream[1] = gate_accept(ends[1]);
	assert_true(stream[0] >= 0 && stream[1] >= 0);
}

static void a_long_stream_arrives_whole_beside_one_that_is_not_read(UNUSED void **state)
{
	static uint8_t sent[4 * MIB], got[sizeof(sent) + 1];
	size_t written = 0, taken = 0, stuck_len = 0;
	int stream[2], stuck[2];
	ssize_t len = -1;

	for (size_t i = 0; i < sizeof(sent); i++)
		sent[i] = (uint8_t)(i % 251);
	open_stream(stuck);
	open_stream(stream);
	for (int turns = 0; len != 0; turns++) {
		assert_in_range(turns, 0, 10000);
		len = send(stuck[0], sent, 64 * KIB, MSG_DONTWAIT);
		stuck_len += (size_t)MAX(len, 0);
		if (stream[0] >= 0) {
			len = send(stream[0], sent + written, sizeof(sent) - written, MSG_DONTWAIT);
			written += (size_t)MAX(len, 0);
		}
		if (written == sizeof(sent))
			drop_fd(&stream[0]);
		turn();
		len = recv(stream[1], got + taken, sizeof(got) - taken, MSG_DONTWAIT);
		taken += (size_t)MAX(len, 0);
	}
	assert_int_equal(taken, sizeof(sent));
	assert_memory_equal(got, sent, sizeof(sent));
	assert_in_range(stuck_len, CHANNEL_WINDOW, MIB);
}

static void a_half_close_and_a_hang_up_are_passed_on(UNUSED void **state)
{
	int stream[2];
	char byte;

	open_stream(stream);
	shutdown(stream[0], SHUT_WR);
	settle();
	assert_int_equal(recv(stream[1], &byte, 1, MSG_DONTWAIT), 0);
	assert_int_equal(send(stream[1], "a", 1, MSG_NOSIGNAL), 1);
	settle();
	assert_int_equal(recv(stream[0], &byte, 1, MSG_DONTWAIT), 1);
	close(stream[0]);
	settle();
	assert_int_equal(send(stream[1], "a", 1, MSG_NOSIGNAL), -1);
	assert_int_equal(errno, EPIPE);
}

/* Each would cost the far node a few hundred bytes of memory. */
static void single_bytes_that_are_not_read_soon_fill_the_window(UNUSED void **state)
{
	static uint8_t filler[16 * KIB];
	size_t frames = 0;
	int stream[2];

	open_stream(stream);
	assert_int_equal(send(stream[0], filler, sizeof(filler), 0), sizeof(filler));
	for (size_t i = 0; i < 2000; i++) {
		send(stream[0], "a", 1, MSG_DONTWAIT);
		loop_turn(0);
		frames += trunks[0].out.len > 0;
		buf_free(&trunks[0].out);
	}
	assert_in_range(frames, 1, CHANNEL_WINDOW / 256);
}

static void a_stream_too_many_hangs_up_and_the_others_stay(UNUSED void **state)
{
	int kept[2], refused;
	char byte;

	channel_count += CHANNELS_MAX - 4; /* a channel counts at both ends, which are both here */
	open_stream(kept);
	refused = gate_connect(ends[0], SOCK_STREAM);
	assert_int_equal(send(kept[0], "a", 1, 0), 1);
	settle();
	channel_count -= CHANNELS_MAX - 4;
	assert_int_equal(recv(refused, &byte, 1, MSG_DONTWAIT), 0);
	assert_int_equal(recv(kept[1], &byte, 1, MSG_DONTWAIT), 1);
}

static void with_too_much_queued_a_stream_that_is_not_read_is_closed(UNUSED void **state)
{
	static const uint8_t filler[16 * KIB];
	int stuck[2], flowing[2];
	char byte;

	open_stream(stuck);
	open_stream(flowing);
	all_queued += QUEUED_MAX;
	for (int turns = 0;
	     send(stuck[0], filler, sizeof(filler), MSG_NOSIGNAL) > 0 || errno == EAGAIN; turns++) {
		assert_in_range(turns, 0, 1000);
		turn();
	}
	assert_int_equal(send(flowing[0], "a", 1, 0), 1);
	settle();
	all_queued -= QUEUED_MAX;
	assert_int_equal(recv(flowing[1], &byte, 1, MSG_DONTWAIT), 1);
}

static void add_frame(struct trunk *to, uint8_t type, uint64_t channel, struct reader content)
{
	buf_u8(&to->in, type);
	buf_u64(&to->in, channel);
	buf_u32(&to->in, (uint32_t)content.left);
	buf_add(&to->in, content.at, content.left);
}

static void a_node_that_overruns_a_window_is_cut_off(UNUSED void **state)
{
	static const uint8_t data[32 * KIB];
	size_t sent = 0;
	int result = 0;

	for (; result == 0; sent += sizeof(data)) {
		assert_in_range(sent, 0, 8 * MIB); /* the socket takes some */
		add_frame(&trunks[1], FRAME_DATA, 1, reader_of(data, sizeof(data)));
		result = trunk_receive(&trunks[1], &err);
	}
	assert_fails(result, ERR_UNAVAILABLE, "malformed");
	assert_true(sent > CHANNEL_WINDOW);
}

static void a_node_that_sends_and_does_not_read_is_cut_off(UNUSED void **state)
{
	buf_reserve(&trunks[1].out, TRUNK_UNREAD_MAX);
	trunks[1].out.len = TRUNK_UNREAD_MAX;
	assert_ok(trunk_receive(&trunks[1], &err));
	trunk_ping(&trunks[1]);
	assert_fails(trunk_receive(&trunks[1], &err), ERR_UNAVAILABLE, "does not read");
}

static void a_frame_of_no_type_or_of_too_great_a_length_is_refused(UNUSED void **state)
{
	for (int i = 0; i < 2; i++) {
		buf_u8(&trunks[i].in, i ? 1 : 99);
		buf_u64(&trunks[i].in, 1);
		buf_u32(&trunks[i].in, i ? UINT32_MAX : 0);
		assert_fails(trunk_receive(&trunks[i], &err), ERR_UNAVAILABLE, "malformed");
	}
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_long_stream_arrives_whole_beside_one_that_is_not_read),
		TEST(a_half_close_and_a_hang_up_are_passed_on),
		TEST(single_bytes_that_are_not_read_soon_fill_the_window),
		TEST(a_stream_too_many_hangs_up_and_the_others_stay),
		TEST(with_too_much_queued_a_stream_that_is_not_read_is_closed),
		TEST(a_node_that_overruns_a_window_is_cut_off),
		TEST(a_node_that_sends_and_does_not_read_is_cut_off),
		TEST(a_frame_of_no_type_or_of_too_great_a_length_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
