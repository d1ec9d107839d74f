/*
 * vsock_fuzz.c - virtio-vsock and its streams. No stream holds more than its window or sends beyond
 * the guest's credit, and one that is held passes nothing on. Each step names one of the host's
 * ends.
 *
 *   c  u8 end, u8 is a call    connect
 *   w  u8 end, bytes           write
 *   r  u8 end                  read all
 *   e  u8 end                  half-close
 *   x  u8 end                  close
 *   h  u8 end, u8 held         hold all calls, or let them go
 */
#include "lib/test.h"

#include <sys/socket.h>

#include "common/wire.h"
#include "driver.h"
#include "virtio/stream.h"

static int ends[4];

WRAP(void, stream_receive, struct stream *stream, const struct virtio_vsock_hdr *header,
     struct span *data)
{
	const uint32_t forwarded = stream->forwarded;

	__real_stream_receive(stream, header, data);
	assert_in_range(stream->backlog.len, 0, STREAM_WINDOW);
	assert_true(!stream->held || stream->forwarded == forwarded);
}

WRAP(bool, stream_make_packet, struct stream *stream, struct virtio_vsock_hdr *header,
     struct span *room)
{
	const bool made = __real_stream_make_packet(stream, header, room);

	if (made && header->len)
		assert_in_range(stream->sent - stream->guest_consumed, header->len,
				stream->guest_window);
	return made;
}

static struct device *open_vsock(UNUSED const struct memory *memory)
{
	memset(ends, -1, sizeof(ends));
	return vsock_new();
}

/* With the least room that the kernel allows, so that a backlog soon builds up. */
static int connect_end(struct device *device, bool is_call)
{
	int far_end;
	const int fd = wire_open(SOCK_STREAM, &far_end);

	setsockopt(far_end, SOL_SOCKET, SO_SNDBUF, &(int){ 0 }, sizeof(int));
	vsock_connect(device, far_end, GUEST_PORT_CALL, is_call);
	return fd;
}

static void step(struct device *device, uint8_t op, struct reader args)
{
	int *end = &ends[reader_u8(&args) % ARRAY_LEN(ends)];
	AUTO_BUF struct buf received = { 0 };

	if (op == 'x' || op == 'c')
		drop_fd(end);
	if (op == 'c')
		*end = connect_end(device, reader_u8(&args));
	else if (op == 'w')
		wire_send(*end, args.at, args.left);
	else if (op == 'r')
		wire_receive(*end, &received);
	else if (op == 'e')
		shutdown(*end, SHUT_WR);
	else if (op == 'h')
		vsock_hold_calls(device, reader_u8(&args));
}

static void close_vsock(struct device *device)
{
	assert_false(vsock_has_calls(device));
	for (size_t i = 0; i < ARRAY_LEN(ends); i++)
		drop_fd(&ends[i]);
}

const struct fuzzed_device fuzzed_device = { open_vsock, step, .close = close_vsock };
