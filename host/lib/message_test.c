#include "lib/test.h"

#include <errno.h>
#include <sys/socket.h>

#include "lib/message.h"

static int ends[2];

static int set_up(UNUSED void **state)
{
	return socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends);
}

static int tear_down(UNUSED void **state)
{
	drop_fd(&ends[0]);
	drop_fd(&ends[1]);
	return 0;
}

/* Whether every copy of the pipe's writing end has been closed. */
static bool is_widowed(int reading_end)
{
	char byte;

	return read(reading_end, &byte, 1) == 0;
}

static void a_message_arrives_whole_with_its_descriptor(UNUSED void **state)
{
	AUTO_FD int file = test_file(42);
	AUTO_FD int received = -1;
	char bytes[16];

	assert_int_equal(message_send(ends[0], "head", 4, "tail", 4, file), 0);
	assert_int_equal(message_receive(ends[1], bytes, sizeof(bytes), &received), 8);
	assert_memory_equal(bytes, "headtail", 8);
	assert_int_equal(lseek(received, 0, SEEK_END), 42);
	assert_int_equal(message_receive(ends[1], bytes, sizeof(bytes), NULL), -1);
	assert_int_equal(errno, EAGAIN);
}

static void no_descriptor_is_kept_from_a_message_that_is_refused(UNUSED void **state)
{
	int pipe_ends[2], received;
	char bytes[4];

	assert_int_equal(pipe2(pipe_ends, O_NONBLOCK), 0);
	assert_int_equal(message_send(ends[0], "too long", 8, NULL, 0, pipe_ends[1]), 0);
	assert_int_equal(message_send(ends[0], "ok", 2, NULL, 0, pipe_ends[1]), 0);
	close(pipe_ends[1]);
	assert_int_equal(message_receive(ends[1], bytes, sizeof(bytes), &received), -1);
	assert_int_equal(errno, EMSGSIZE);
	assert_int_equal(received, -1);
	assert_false(is_widowed(pipe_ends[0]));
	assert_int_equal(message_receive(ends[1], bytes, sizeof(bytes), NULL), 2);
	assert_true(is_widowed(pipe_ends[0]));
	close(pipe_ends[0]);
}

static void a_gate_carries_bytes_written_before_it_accepts(UNUSED void **state)
{
	AUTO_FD int near = gate_connect(ends[0], SOCK_STREAM);
	AUTO_FD int far = -1;
	char bytes[8];

	assert_int_equal(write(near, "early", 5), 5);
	far = gate_accept(ends[1]);
	assert_int_equal(read(far, bytes, sizeof(bytes)), 5);
}

static void a_gate_names_what_went_wrong(UNUSED void **state)
{
	assert_int_equal(gate_accept(ends[1]), -1);
	assert_int_equal(errno, EAGAIN);
	assert_int_equal(message_send(ends[0], "c", 1, NULL, 0, -1), 0);
	assert_int_equal(gate_accept(ends[1]), -1);
	assert_int_equal(errno, EBADMSG);
	drop_fd(&ends[0]);
	assert_int_equal(gate_accept(ends[1]), -1);
	assert_int_equal(errno, EPIPE);
	assert_int_equal(gate_connect(ends[1], SOCK_STREAM), -1);
	assert_int_equal(errno, EPIPE);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_message_arrives_whole_with_its_descriptor),
		TEST(no_descriptor_is_kept_from_a_message_that_is_refused),
		TEST(a_gate_carries_bytes_written_before_it_accepts),
		TEST(a_gate_names_what_went_wrong),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
