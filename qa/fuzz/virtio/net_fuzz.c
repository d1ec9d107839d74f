/*
 * net_fuzz.c - virtio-net, with a socket for its TAP. No frame leaves with a checksum request that
 * would overwrite what the eBPF programs judge.
 *
 *   t  u16 length   a frame comes from the TAP
 */
#include "lib/test.h"

#include <sys/socket.h>

#include "common/wire.h"
#include "driver.h"

/* A device lasts as long as a vmm, so freeing one takes a look inside. */
#include "virtio/net.c" /* NOLINT(bugprone-suspicious-include) */

#define JUDGED_LEN 38 /* Ethernet, IPv4, and the two ports */

static uint8_t frame[128 * KIB];
static int network;

static struct device *open_net(UNUSED const struct memory *memory)
{
	int tap;

	network = wire_open(SOCK_SEQPACKET, &tap);
	return net_new(tap, &err);
}

static void step(UNUSED struct device *device, uint8_t op, struct reader args)
{
	const size_t len = VMM_NET_HEADER_LEN + reader_u16(&args);

	if (op == 't')
		wire_send(network, memset(frame, 0x5a, len), len);
}

static void check_sent(void)
{
	struct virtio_net_hdr_v1 header;
	ssize_t len;

	while ((len = recv(network, frame, sizeof(frame), 0)) > 0) {
		assert_in_range(len, sizeof(header), FRAME_LEN_MAX);
		memcpy(&header, frame, sizeof(header));
		assert_in_range(header.gso_type, VIRTIO_NET_HDR_GSO_NONE, VIRTIO_NET_HDR_GSO_TCPV4);
		if (header.flags & VIRTIO_NET_HDR_F_NEEDS_CSUM)
			assert_true(header.csum_start + header.csum_offset >= JUDGED_LEN);
	}
}

static void close_net(struct device *device)
{
	struct net *net = CONTAINER_OF(device, struct net, device);

	watch_close(&net->tap);
	buf_free(&net->frame);
	close(network);
}

const struct fuzzed_device fuzzed_device = { open_net, step, check_sent, close_net };
