/*
 * vsock.c - virtio-vsock in user space: it carries streams' packets, a packet each in turn.
 * Runs in: vmm, on the main thread. Trusts: no packet. A guest can open nothing on the host.
 *
 * Host sockets cannot be saved, so a restored guest gets a reset for each stream that was open.
 * Ports go on counting from where they were, so no late packet is taken for a new stream's.
 */
#include <linux/virtio_ids.h>
#include <sys/socket.h>

#include "lib/guest_protocol.h"
#include "lib/vmm_protocol.h"
#include "virtio/devices.h"
#include "virtio/stream.h"

#define HOST_CID 2
#define FIRST_PORT 1024
#define RESETS_MAX (2UL * VMM_STREAMS_MAX)
#define RESET_LEN 8 /* u32 host port, u32 guest port */

enum { QUEUE_RECEIVE, QUEUE_TRANSMIT, QUEUE_EVENTS, QUEUE_COUNT };

struct vsock {
	struct device device;
	struct link streams, line;
	uint32_t stream_count, call_count, next_port;
	bool calls_held;
	struct buf resets; /* owed for connections that we do not have */
};

static void count_call(struct vsock *vsock, bool begun)
{
	vsock->call_count = begun ? vsock->call_count + 1 : vsock->call_count - 1;
	if (vsock->device.on_traffic)
		vsock->device.on_traffic();
}

static void free_stream(struct vsock *vsock, struct stream *stream)
{
	if (stream->is_call)
		count_call(vsock, false);
	list_remove(&stream->link);
	list_remove(&stream->turn);
	watch_close(&stream->socket);
	buf_free(&stream->backlog);
	free(stream);
	vsock->stream_count--;
}

/* To be called after anything has happened to a stream. */
static void settle(struct vsock *vsock, struct stream *stream)
{
	if (stream_is_spent(stream))
		free_stream(vsock, stream);
	else if (stream_has_packet(stream) && list_empty(&stream->turn))
		list_append(&vsock->line, &stream->turn);
}

static struct stream *find_stream(struct vsock *vsock, uint32_t host_port)
{
	LIST_EACH(stream, &vsock->streams, struct stream, link)
		if (stream->host_port == host_port)
			return stream;
	return NULL;
}

static void receive_packet(struct vsock *vsock, struct span *packet)
{
	struct virtio_vsock_hdr header;
	struct stream *stream;

	if (!span_read(packet, &header, sizeof(header)) || header.src_cid != GUEST_CID ||
	    header.dst_cid != HOST_CID)
		return;
	stream = find_stream(vsock, header.dst_port);
	if (stream && stream->guest_port == header.src_port &&
	    header.type == VIRTIO_VSOCK_TYPE_STREAM) {
		stream_receive(stream, &header, packet);
		settle(vsock, stream);
	} else if (header.op != VIRTIO_VSOCK_OP_RST && vsock->resets.len < RESETS_MAX * RESET_LEN) {
		buf_u32(&vsock->resets, header.dst_port);
		buf_u32(&vsock->resets, header.src_port);
	}
}

static bool make_packet(struct vsock *vsock, struct virtio_vsock_hdr *header, struct span *room)
{
	struct reader reset = buf_reader(&vsock->resets);
	struct stream *stream = LIST_FIRST(&vsock->line, struct stream, turn);
	bool made;

	if (reset.left) {
		header->op = VIRTIO_VSOCK_OP_RST;
		header->src_port = reader_u32(&reset);
		header->dst_port = reader_u32(&reset);
		buf_consume(&vsock->resets, RESET_LEN);
		return true;
	}
	if (!stream)
		return false;
	list_remove(&stream->turn);
	header->src_port = stream->host_port;
	header->dst_port = stream->guest_port;
	made = stream_make_packet(stream, header, room);
	settle(vsock, stream);
	return made;
}

static void send_packets(struct vsock *vsock)
{
	struct queue *queue = &vsock->device.regs.queues[QUEUE_RECEIVE];
	struct chain *chain = &vsock->device.chain;

	while ((vsock->resets.len || !list_empty(&vsock->line)) && queue_pop(queue, chain)) {
		struct virtio_vsock_hdr header = {
			.src_cid = HOST_CID,
			.dst_cid = GUEST_CID,
			.type = VIRTIO_VSOCK_TYPE_STREAM,
		};
		struct virtio_vsock_hdr *place = span_take_first(&chain->writable, sizeof(header));

		if (!place || chain->writable.len == 0) {
			queue->broken = true;
		} else if (make_packet(vsock, &header, &chain->writable)) {
			*place = header; /* it is packed, so any address will do */
			queue_push(queue, chain->head, sizeof(header) + header.len);
		} else {
			queue_unpop(queue, 1);
		}
	}
}

static void vsock_serve(struct device *device)
{
	struct vsock *vsock = CONTAINER_OF(device, struct vsock, device);
	struct queue *queue = &device->regs.queues[QUEUE_TRANSMIT];

	while (queue_pop(queue, &device->chain)) {
		receive_packet(vsock, &device->chain.readable);
		queue_push(queue, device->chain.head, 0);
	}
	send_packets(vsock);
}

static void on_socket(struct watch *watch, uint32_t events)
{
	struct stream *stream = CONTAINER_OF(watch, struct stream, socket);
	struct vsock *vsock = stream->owner;

	stream_on_events(stream, events);
	settle(vsock, stream);
	if (!list_empty(&vsock->line))
		device_serve(&vsock->device);
}

static uint32_t choose_port(struct vsock *vsock)
{
	do
		vsock->next_port++;
	while (vsock->next_port < FIRST_PORT || vsock->next_port == UINT32_MAX ||
	       find_stream(vsock, vsock->next_port));
	return vsock->next_port;
}

/* A call is told why, as a guest would tell it. */
static void refuse_stream(int fd, bool is_call, const struct error *why)
{
	AUTO_BUF struct buf frame = { 0 };

	if (is_call) {
		frame_add_error(&frame, why);
		send(fd, frame.data, frame.len, MSG_DONTWAIT | MSG_NOSIGNAL);
	}
	close(fd);
}

static int check_room(const struct vsock *vsock, struct error *err)
{
	if (vsock->stream_count < VMM_STREAMS_MAX)
		return 0;
	return fail(err, ERR_EXHAUSTED, "the sandbox is at its limit of %d open streams",
		    VMM_STREAMS_MAX);
}

void vsock_connect(struct device *device, int fd, uint32_t port, bool is_call)
{
	struct vsock *vsock = CONTAINER_OF(device, struct vsock, device);
	struct stream *stream = xcalloc(1, sizeof(*stream));
	struct error err;

	if (check_room(vsock, &err) < 0 ||
	    watch_start(&stream->socket, fd, EPOLLIN | EPOLLOUT | EPOLLET, on_socket, &err) < 0) {
		refuse_stream(fd, is_call, &err);
		free(stream);
		return;
	}
	stream->owner = vsock;
	stream->host_port = choose_port(vsock);
	stream->guest_port = port;
	list_append(&vsock->streams, &stream->link);
	list_append(&vsock->line, &stream->turn);
	vsock->stream_count++;
	stream->is_call = is_call;
	stream->held = is_call && vsock->calls_held;
	if (is_call)
		count_call(vsock, true);
	device_serve(device);
}

bool vsock_has_calls(struct device *device)
{
	return CONTAINER_OF(device, struct vsock, device)->call_count > 0;
}

void vsock_hold_calls(struct device *device, bool held)
{
	struct vsock *vsock = CONTAINER_OF(device, struct vsock, device);

	vsock->calls_held = held;
	LIST_EACH(stream, &vsock->streams, struct stream, link) {
		stream->held = held && stream->is_call;
		stream_on_events(stream, 0);
		settle(vsock, stream);
	}
	device_kick(device);
}

static void vsock_reset(struct device *device)
{
	struct vsock *vsock = CONTAINER_OF(device, struct vsock, device);

	LIST_EACH(stream, &vsock->streams, struct stream, link)
		free_stream(vsock, stream);
	buf_free(&vsock->resets);
}

static void vsock_save(struct device *device, struct buf *out)
{
	struct vsock *vsock = CONTAINER_OF(device, struct vsock, device);

	buf_u32(out, vsock->next_port);
	buf_u32(out, vsock->stream_count + (uint32_t)(vsock->resets.len / RESET_LEN));
	buf_add(out, vsock->resets.data, vsock->resets.len);
	LIST_EACH(stream, &vsock->streams, struct stream, link) {
		buf_u32(out, stream->host_port);
		buf_u32(out, stream->guest_port);
	}
}

static void vsock_restore(struct device *device, struct reader *r)
{
	struct vsock *vsock = CONTAINER_OF(device, struct vsock, device);
	const void *resets;
	size_t len;

	vsock->next_port = reader_u32(r);
	len = (size_t)reader_u32(r) * RESET_LEN;
	resets = reader_take(r, len);
	if (resets)
		buf_add(&vsock->resets, resets,
			MIN(len, (RESETS_MAX + VMM_STREAMS_MAX) * RESET_LEN));
}

struct device *vsock_new(void)
{
	static const struct device_type type = {
		.name = "vsock",
		.id = VIRTIO_ID_VSOCK,
		.queue_count = QUEUE_COUNT,
		.queue_size =
			64, /* the guest keeps a buffer for each, and in time dirties them all */
		.busy = true,
		.serve = vsock_serve,
		.reset = vsock_reset,
		.save = vsock_save,
		.restore = vsock_restore,
	};
	static const struct virtio_vsock_config config = { .guest_cid = GUEST_CID };
	struct vsock *vsock = xcalloc(1, sizeof(*vsock));

	list_init(&vsock->streams);
	list_init(&vsock->line);
	vsock->device.type = &type;
	vsock->device.config = &config;
	vsock->device.config_len = sizeof(config);
	return &vsock->device;
}
