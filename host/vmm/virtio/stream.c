/*
 * stream.c - the state and the flow control of one vsock connection.
 * Runs in: vmm. Trusts: no packet, and none of the guest's claims about its credit.
 */
#include "virtio/stream.h"

#include <errno.h>
#include <sys/socket.h>

/* Gives how many bytes are off our hands. Once nobody reads the socket, that is all of them. */
static size_t forward(struct stream *stream, const struct span *data)
{
	struct msghdr message = { .msg_iov = data->parts,
				  .msg_iovlen = (unsigned short)data->count };
	ssize_t sent = sendmsg(stream->socket.fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
	size_t len = sent >= 0 ? (size_t)sent : errno == EAGAIN ? 0 : data->len;

	stream->forwarded += (uint32_t)len;
	return len;
}

static void flush_backlog(struct stream *stream)
{
	struct iovec part = { stream->backlog.data, stream->backlog.len };
	struct span backlog = { &part, 1, part.iov_len };

	if (stream->held)
		return;
	if (backlog.len)
		buf_consume(&stream->backlog, forward(stream, &backlog));
	if (stream->backlog.len == 0 && stream->guest_finished && !stream->write_shut) {
		shutdown(stream->socket.fd, SHUT_WR);
		stream->write_shut = true;
	}
}

void stream_on_events(struct stream *stream, uint32_t events)
{
	stream->readable |= (events & (EPOLLIN | EPOLLHUP | EPOLLERR)) != 0;
	stream->hung_up |= (events & (EPOLLHUP | EPOLLERR)) != 0;
	flush_backlog(stream);
}

static void receive_data(struct stream *stream, uint32_t len, struct span *data)
{
	if (len > data->len || len > STREAM_WINDOW - stream->backlog.len ||
	    stream->guest_finished) {
		stream->must_reset = true;
		return;
	}
	span_limit(data, len);
	if (stream->backlog.len == 0 && len && !stream->held)
		span_skip(data, forward(stream, data));
	len = (uint32_t)data->len;
	if (len && span_read(data, buf_reserve(&stream->backlog, len), len))
		stream->backlog.len += len;
}

static void receive_when_open(struct stream *stream, const struct virtio_vsock_hdr *header,
			      struct span *data)
{
	switch (header->op) {
	case VIRTIO_VSOCK_OP_RW:
		receive_data(stream, header->len, data);
		break;
	case VIRTIO_VSOCK_OP_SHUTDOWN:
		stream->guest_deaf |= (header->flags & VIRTIO_VSOCK_SHUTDOWN_RCV) != 0;
		stream->guest_finished |= (header->flags & VIRTIO_VSOCK_SHUTDOWN_SEND) != 0;
		if (!stream->guest_deaf) /* or else the socket is about to be closed */
			flush_backlog(stream);
		break;
	case VIRTIO_VSOCK_OP_CREDIT_REQUEST:
		stream->credit_asked = true;
		break;
	case VIRTIO_VSOCK_OP_CREDIT_UPDATE:
		break;
	default:
		stream->must_reset = true;
	}
}

void stream_receive(struct stream *stream, const struct virtio_vsock_hdr *header, struct span *data)
{
	stream->guest_window = header->buf_alloc;
	stream->guest_consumed = header->fwd_cnt;
	if (header->op == VIRTIO_VSOCK_OP_RST)
		stream->phase = STREAM_RESET;
	else if (stream->phase == STREAM_REQUESTED && header->op == VIRTIO_VSOCK_OP_RESPONSE)
		stream->phase = STREAM_OPEN;
	else if (stream->phase == STREAM_OPEN && !stream->must_reset)
		receive_when_open(stream, header, data);
	else
		stream->must_reset = true;
}

static uint32_t credit(const struct stream *stream)
{
	uint32_t in_flight = stream->sent - stream->guest_consumed;

	return in_flight < stream->guest_window ? stream->guest_window - in_flight : 0;
}

static bool wants_reset(const struct stream *stream)
{
	bool done_sending = stream->read_to_end || stream->guest_deaf;

	return stream->must_reset || (done_sending && (stream->guest_finished || stream->hung_up));
}

static bool wants_to_read(const struct stream *stream)
{
	return stream->readable && !stream->read_to_end && !stream->guest_deaf && credit(stream);
}

static bool owes_credit(const struct stream *stream)
{
	return stream->credit_asked ||
	       stream->forwarded - stream->forwarded_told >= STREAM_WINDOW / 4;
}

bool stream_has_packet(const struct stream *stream)
{
	if (stream->phase == STREAM_OPEN)
		return wants_reset(stream) || wants_to_read(stream) || owes_credit(stream);
	return stream->phase == STREAM_NEW ||
	       (stream->phase == STREAM_REQUESTED && stream->must_reset);
}

/* Gives the packet's operation, or VIRTIO_VSOCK_OP_INVALID if there is nothing to read. */
static uint16_t read_socket(struct stream *stream, struct virtio_vsock_hdr *header,
			    struct span *room)
{
	ssize_t len;

	span_limit(room, credit(stream));
	len = readv(stream->socket.fd, room->parts, room->count);
	if (len > 0) {
		header->len = (uint32_t)len;
		stream->sent += header->len;
		return VIRTIO_VSOCK_OP_RW;
	}
	stream->readable = false;
	if (len < 0 && errno == EAGAIN)
		return VIRTIO_VSOCK_OP_INVALID;
	stream->read_to_end = true;
	header->flags = VIRTIO_VSOCK_SHUTDOWN_SEND;
	return VIRTIO_VSOCK_OP_SHUTDOWN;
}

bool stream_make_packet(struct stream *stream, struct virtio_vsock_hdr *header, struct span *room)
{
	if (!stream_has_packet(stream))
		return false;
	if (stream->phase == STREAM_NEW) {
		stream->phase = STREAM_REQUESTED;
		header->op = VIRTIO_VSOCK_OP_REQUEST;
	} else if (wants_to_read(stream) && !stream->must_reset) {
		header->op = read_socket(stream, header, room);
	}
	if (header->op != VIRTIO_VSOCK_OP_RW && wants_reset(stream)) {
		stream->phase = STREAM_RESET;
		header->op = VIRTIO_VSOCK_OP_RST;
		header->flags = 0;
	}
	if (header->op == VIRTIO_VSOCK_OP_INVALID && owes_credit(stream))
		header->op = VIRTIO_VSOCK_OP_CREDIT_UPDATE;
	if (header->op == VIRTIO_VSOCK_OP_INVALID)
		return false;
	header->buf_alloc = STREAM_WINDOW;
	header->fwd_cnt = stream->forwarded;
	stream->forwarded_told = stream->forwarded;
	stream->credit_asked = false;
	return true;
}

bool stream_is_spent(const struct stream *stream)
{
	return stream->phase == STREAM_RESET && stream->backlog.len == 0;
}
