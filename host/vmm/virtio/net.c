/*
 * net.c - virtio-net on a TAP. Policy is not here: it is in the eBPF programs on that TAP.
 * Runs in: vmm. Trusts: the host's kernel to check the lengths in each frame's offload header.
 *
 * The supervisor fixes the TAP's offloads, so a vmm needs no ioctl on it. A driver that declines
 * them, or mergeable buffers, only garbles what it receives.
 */
#include <linux/virtio_ids.h>
#include <linux/virtio_net.h>
#include <string.h>

#include "lib/vmm_protocol.h"
#include "virtio/devices.h"

#define FRAME_LEN_MAX (VMM_NET_HEADER_LEN + ETH_HLEN + 64 * KIB)
#define QUEUE_SIZE 256
#define TRANSPORT_AT (ETH_HLEN + 20) /* the programs refuse IP options */
#define PORTS_LEN 4

enum { QUEUE_RECEIVE, QUEUE_TRANSMIT, QUEUE_COUNT };

struct net {
	struct device device;
	struct watch tap;
	bool tap_readable;
	struct buf frame; /* read from the TAP, and waiting for room in the guest */
};

/*
 * The programs cannot see a frame's offload header, and a checksum is filled in after they have
 * judged it. So none may be asked for where it would overwrite an address or a port.
 */
static bool is_safe_offload(const struct virtio_net_hdr_v1 *header)
{
	if (header->gso_type != VIRTIO_NET_HDR_GSO_NONE &&
	    header->gso_type != VIRTIO_NET_HDR_GSO_TCPV4)
		return false;
	return !(header->flags & VIRTIO_NET_HDR_F_NEEDS_CSUM) ||
	       (header->csum_start >= TRANSPORT_AT &&
		header->csum_start + header->csum_offset >= TRANSPORT_AT + PORTS_LEN);
}

/* As on any wire, a frame that cannot be sent is lost. */
static void send_frame(const struct net *net, struct span *frame)
{
	static struct iovec parts[CHAIN_PARTS_MAX + 1];
	static struct virtio_net_hdr_v1 header;
	UNUSED ssize_t sent;

	if (frame->len > FRAME_LEN_MAX || !span_read(frame, &header, sizeof(header)) ||
	    !is_safe_offload(&header))
		return;
	parts[0] = (struct iovec){ &header, sizeof(header) };
	memcpy(parts + 1, frame->parts, (size_t)frame->count * sizeof(*parts));
	sent = writev(net->tap.fd, parts, frame->count + 1);
}

static void transmit(struct net *net)
{
	struct queue *queue = &net->device.regs.queues[QUEUE_TRANSMIT];
	struct chain *chain = &net->device.chain;

	while (queue_pop(queue, chain)) {
		send_frame(net, &chain->readable);
		queue_push(queue, chain->head, 0);
	}
}

/* Spreads the frame over as many chains as it needs, or uses none and gives false. */
static bool deliver(struct net *net)
{
	struct queue *queue = &net->device.regs.queues[QUEUE_RECEIVE];
	struct chain *chain = &net->device.chain;
	struct vring_used_elem filled[QUEUE_SIZE];
	uint8_t *header = NULL;
	uint16_t count = 0;

	for (size_t done = 0; done < net->frame.len; count++) {
		size_t len;

		if (count == QUEUE_SIZE || !queue_pop(queue, chain)) {
			queue_unpop(queue, count);
			return false;
		}
		if (count == 0 && chain->writable.len >= VMM_NET_HEADER_LEN &&
		    chain->writable.parts->iov_len >= VMM_NET_HEADER_LEN)
			header = chain->writable.parts->iov_base;
		len = MIN(chain->writable.len, net->frame.len - done);
		span_write(&chain->writable, net->frame.data + done, len);
		filled[count] = (struct vring_used_elem){ chain->head, (uint32_t)len };
		done += len;
	}
	if (header)
		memcpy(header + offsetof(struct virtio_net_hdr_v1, num_buffers), &count,
		       sizeof(count));
	for (uint16_t i = 0; i < count; i++)
		queue_push(queue, (uint16_t)filled[i].id, filled[i].len);
	return true;
}

static void receive(struct net *net)
{
	while (net->frame.len || net->tap_readable) {
		if (net->frame.len == 0) {
			ssize_t len = read(net->tap.fd, buf_reserve(&net->frame, FRAME_LEN_MAX),
					   FRAME_LEN_MAX);

			net->tap_readable = len > 0;
			net->frame.len = (size_t)MAX(len, 0);
		}
		if (net->frame.len && !deliver(net))
			return; /* the guest kicks when it adds buffers */
		net->frame.len = 0;
	}
}

static void net_serve(struct device *device)
{
	struct net *net = CONTAINER_OF(device, struct net, device);

	transmit(net);
	receive(net);
}

static void on_tap(struct watch *watch, UNUSED uint32_t events)
{
	struct net *net = CONTAINER_OF(watch, struct net, tap);

	net->tap_readable = true;
	if (net->device.on_traffic)
		net->device.on_traffic();
	device_serve(&net->device);
}

struct device *net_new(int tap_fd, struct error *err)
{
	static const struct device_type type = {
		.name = "net",
		.id = VIRTIO_ID_NET,
		.features = FEATURE(VIRTIO_NET_F_MAC) | FEATURE(VIRTIO_NET_F_MRG_RXBUF) |
			    FEATURE(VIRTIO_NET_F_CSUM) | FEATURE(VIRTIO_NET_F_HOST_TSO4) |
			    FEATURE(VIRTIO_NET_F_GUEST_CSUM) | FEATURE(VIRTIO_NET_F_GUEST_TSO4),
		.queue_count = QUEUE_COUNT,
		.queue_size = QUEUE_SIZE,
		.busy = true,
		.serve = net_serve,
	};
	/* The same in every guest: its TAP is what tells it from the others. */
	static const uint8_t mac[ETH_ALEN] = { 0x02, 0x52, 0x44, 0x00, 0x00, 0x15 };
	struct net *net = xcalloc(1, sizeof(*net));

	net->device.type = &type;
	net->device.config = mac;
	net->device.config_len = sizeof(mac);
	if (watch_start(&net->tap, tap_fd, EPOLLIN | EPOLLET, on_tap, err) < 0) {
		free(net);
		return NULL;
	}
	return &net->device;
}
