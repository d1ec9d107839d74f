/*
 * wire.c - socket pairs that never block.
 */
#include "lib/test.h"

#include <sys/socket.h>

#include "common/wire.h"
#include "lib/guest_protocol.h"

int wire_open(int type, int *far_end)
{
	int pair[2];

	assert_int_equal(socketpair(AF_UNIX, type | SOCK_NONBLOCK, 0, pair), 0);
	*far_end = pair[1];
	return pair[0];
}

void wire_send(int fd, const void *bytes, size_t len)
{
	if (len)
		send(fd, bytes, len, MSG_DONTWAIT | MSG_NOSIGNAL);
}

bool wire_receive(int fd, struct buf *in)
{
	static uint8_t bytes[256 * KIB];
	ssize_t len;

	while ((len = recv(fd, bytes, sizeof(bytes), MSG_DONTWAIT)) > 0)
		buf_add(in, bytes, (size_t)len);
	return len < 0;
}

void wire_check_frames(struct buf *in)
{
	struct frame frame;
	int found;

	while ((found = frame_parse(in, &frame, &err)) > 0)
		buf_consume(in, frame.len);
	assert_ok(found);
}
