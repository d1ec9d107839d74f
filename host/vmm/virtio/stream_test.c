/*
 * stream_test.c - how many streams a guest may have.
 */
#include "virtio/test_driver.h"

#include <poll.h>
#include <sys/socket.h>

#include "lib/guest_protocol.h"
#include "lib/test_files.h"

static int dial(void)
{
	int pair[2];

	assert_ok(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair));
	vsock_connect(device, pair[1], GUEST_PORT_CALL, true);
	return pair[0];
}

static bool has_ended(int fd)
{
	return poll(&(struct pollfd){ fd, POLLRDHUP, 0 }, 1, 0) > 0;
}

static void expect_refusal(int fd, const char *text)
{
	AUTO_BUF struct buf in = { 0 };
	uint8_t bytes[512];
	const ssize_t len = recv(fd, bytes, sizeof(bytes), 0);
	struct frame frame;

	assert_true(len > 0);
	buf_add(&in, bytes, (size_t)len);
	assert_int_equal(frame_parse(&in, &frame, &err), 1);
	assert_int_equal(frame.type, FRAME_ERROR);
	frame_fail(&frame, &err);
	assert_int_equal(err.kind, ERR_EXHAUSTED);
	assert_string_equal(err.text, text);
}

static void a_stream_too_many_to_a_guest_is_told_the_limit(UNUSED void **state)
{
	int streams[1024 + 1];

	driver_open();
	attach(vsock_new());
	start();
	for (size_t i = 0; i < ARRAY_LEN(streams); i++)
		streams[i] = dial();
	expect_refusal(streams[1024], "the sandbox is at its limit of 1024 open streams");
	for (size_t i = 0; i < ARRAY_LEN(streams); i++) {
		assert_int_equal(has_ended(streams[i]), i == 1024);
		close(streams[i]);
	}
	set(VIRTIO_MMIO_STATUS, 0);
	driver_close();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stream_too_many_to_a_guest_is_told_the_limit),
	};

	test_allow_many_files();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
