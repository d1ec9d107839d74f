/*
 * channel.c - a frame is a u8 type, a u64 channel, a u32 length and its content.
 * Runs in: cluster. Trusts: the far node with its own channels, but with no length or window.
 */
#include "channel.h"

#include <errno.h>
#include <search.h>
#include <sys/socket.h>

#include "lib/loop.h"
#include "lib/message.h"

#define TRUNK_OUT_MAX MIB /* beyond it, no socket is read */
#define TRUNK_UNREAD_MAX (16 * MIB) /* with the answers to its own frames */
#define QUEUED_MAX GIB /* over all channels: beyond it, one that is not being read is closed */
#define STREAM_PIECE_MAX (64 * KIB)
#define PIECE_TOLL 512 /* of the window, so that it bounds a queue's pieces and sockets too */
#define READS_PER_TURN 16
#define PREFIX_LEN 9

enum frame_type {
	FRAME_PING,
	FRAME_DATA, /* u64 the channel of a socket that comes with it, or 0; u8 its type; bytes */
	FRAME_CREDIT, /* u32: so much more may be sent */
	FRAME_SHUT, /* the end of a stream, in this direction */
	FRAME_CLOSE,
};

struct piece {
	struct link link;
	struct buf bytes;
	size_t cost;
	int fd;
};

struct channel {
	uint64_t number; /* first, so that channels compare as numbers */
	struct trunk *trunk;
	struct link link, stall;
	struct watch watch; /* idle once it has hung up, since that cannot be masked */
	int fd;
	bool is_stream;

	int64_t credit;
	bool has_ended, has_hung_up;

	struct link queue;
	size_t unpaid, delivered; /* the costs of all that has not been credited, and of part */
	bool is_to_shut, is_to_close;
};

static size_t channel_count, all_queued;

static int compare_numbers(const void *a, const void *b)
{
	const uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;

	return (left > right) - (left < right);
}

static struct channel *find(struct trunk *trunk, uint64_t number)
{
	struct channel **found =
		(struct channel **)tfind(&number, &trunk->by_number, compare_numbers);

	return found ? *found : NULL;
}

static void begin_frame(struct trunk *trunk, enum frame_type type, uint64_t number, size_t len)
{
	buf_u8(&trunk->out, (uint8_t)type);
	buf_u64(&trunk->out, number);
	buf_u32(&trunk->out, (uint32_t)len);
	trunk->has_output(trunk);
}

static void piece_free(struct piece *piece)
{
	all_queued -= piece->cost;
	list_remove(&piece->link);
	buf_free(&piece->bytes);
	drop_fd(&piece->fd);
	free(piece);
}

static void channel_free(struct channel *channel)
{
	LIST_EACH(piece, &channel->queue, struct piece, link)
		piece_free(piece);
	tdelete(channel, &channel->trunk->by_number, compare_numbers);
	list_remove(&channel->link);
	list_remove(&channel->stall);
	watch_stop(&channel->watch);
	close(channel->fd);
	channel_count--;
	free(channel);
}

static void channel_close(struct channel *channel)
{
	begin_frame(channel->trunk, FRAME_CLOSE, channel->number, 0);
	channel_free(channel);
}

static void on_ready(struct watch *watch, uint32_t events);

/* Takes over `fd`, even if it fails. */
static bool channel_open(struct trunk *trunk, uint64_t number, int fd, bool is_stream)
{
	struct channel *channel = xcalloc(1, sizeof(*channel));
	struct error ignored;

	*channel = (struct channel){ number, trunk, .fd = fd, .is_stream = is_stream,
				     .credit = CHANNEL_WINDOW };
	list_init(&channel->stall);
	list_init(&channel->queue);
	list_append(&trunk->channels, &channel->link);
	if (++channel_count <= CHANNELS_MAX &&
	    tsearch(channel, &trunk->by_number, compare_numbers) &&
	    watch_start(&channel->watch, fd, EPOLLIN, on_ready, &ignored) == 0)
		return true;
	channel_free(channel);
	return false;
}

/* Takes over `fd`, and gives its channel. With 0, the message goes on without it. */
static uint64_t carry(struct trunk *trunk, int fd, int *type)
{
	socklen_t len = sizeof(*type);

	if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_TYPE, type, &len) < 0) {
		drop_fd(&fd);
		return 0;
	}
	trunk->next_number += 2;
	return channel_open(trunk, trunk->next_number, fd, *type == SOCK_STREAM)
		       ? trunk->next_number
		       : 0;
}

/* False if there was nothing. A gate is shared, so only a stream passes its end on. */
static bool read_once(struct channel *channel)
{
	static uint8_t bytes[CHANNEL_MESSAGE_MAX];
	struct trunk *trunk = channel->trunk;
	int fd = -1, type = 0;
	const ssize_t len =
		channel->is_stream
			? recv(channel->fd, bytes, MIN(STREAM_PIECE_MAX, (size_t)channel->credit),
			       MSG_DONTWAIT)
			: message_receive(channel->fd, bytes, sizeof(bytes), &fd);
	uint64_t carried;

	if (len < 0 && errno == EAGAIN)
		return false;
	if (len <= 0) {
		channel->has_ended = true;
		channel->has_hung_up |= len < 0;
		if (channel->is_stream)
			begin_frame(trunk, FRAME_SHUT, channel->number, 0);
		return false;
	}
	carried = carry(trunk, fd, &type);
	channel->credit -= len + PIECE_TOLL;
	begin_frame(trunk, FRAME_DATA, channel->number, PREFIX_LEN + (size_t)len);
	buf_u64(&trunk->out, carried);
	buf_u8(&trunk->out, type == SOCK_STREAM);
	buf_add(&trunk->out, bytes, (size_t)len);
	return true;
}

/* False if the socket is full. What it will never take is dropped. */
static bool deliver(struct channel *channel, struct piece *piece)
{
	struct buf *bytes = &piece->bytes;
	ssize_t len;

	if (!channel->is_stream)
		return message_send(channel->fd, bytes->data, bytes->len, NULL, 0, piece->fd) ==
			       0 ||
		       errno != EAGAIN;
	len = send(channel->fd, bytes->data, bytes->len, MSG_DONTWAIT | MSG_NOSIGNAL);
	if (len < 0)
		return errno != EAGAIN;
	buf_consume(bytes, (size_t)len);
	return !bytes->len;
}

static void write_queue(struct channel *channel)
{
	LIST_EACH(piece, &channel->queue, struct piece, link) {
		if (!deliver(channel, piece))
			break;
		channel->delivered += piece->cost;
		piece_free(piece);
	}
	if (channel->delivered >= CHANNEL_WINDOW / 4) {
		begin_frame(channel->trunk, FRAME_CREDIT, channel->number, sizeof(uint32_t));
		buf_u32(&channel->trunk->out, (uint32_t)channel->delivered);
		channel->unpaid -= channel->delivered;
		channel->delivered = 0;
	}
	if (channel->is_to_shut && list_empty(&channel->queue)) {
		shutdown(channel->fd, SHUT_WR);
		channel->is_to_shut = false;
	}
}

static bool may_read(const struct channel *channel)
{
	return !channel->has_ended && !channel->is_to_close && channel->credit > 0;
}

/* It may free the channel, but no other. */
static void serve(struct channel *channel)
{
	struct trunk *trunk = channel->trunk;

	write_queue(channel);
	for (int reads = 0; (reads < READS_PER_TURN || channel->has_hung_up) && may_read(channel) &&
			    trunk->out.len < TRUNK_OUT_MAX && read_once(channel);)
		reads++;
	list_remove(&channel->stall);
	if (may_read(channel) && trunk->out.len >= TRUNK_OUT_MAX)
		list_append(&trunk->stalled, &channel->stall);
	if (channel->is_to_close && list_empty(&channel->queue))
		channel_free(channel);
	else if (channel->has_hung_up && channel->has_ended)
		channel_close(channel);
	else
		watch_set(&channel->watch,
			  (may_read(channel) && list_empty(&channel->stall) ? EPOLLIN : 0) |
				  (list_empty(&channel->queue) ? 0 : EPOLLOUT));
}

static void on_ready(struct watch *watch, uint32_t events)
{
	struct channel *channel = CONTAINER_OF(watch, struct channel, watch);

	if (events & (EPOLLHUP | EPOLLERR)) {
		channel->has_hung_up = true;
		watch_stop(watch);
	}
	serve(channel);
}

/* Gives the far end of a new channel's socket, or -1 once the other node has been told. */
static int receive_socket(struct trunk *trunk, uint64_t number, bool is_stream)
{
	const int type = (is_stream ? SOCK_STREAM : SOCK_SEQPACKET) | SOCK_NONBLOCK;
	int pair[2] = { -1, -1 };

	if (socketpair(AF_UNIX, type, 0, pair) == 0 &&
	    channel_open(trunk, number, pair[0], is_stream))
		return pair[1];
	drop_fd(&pair[1]);
	begin_frame(trunk, FRAME_CLOSE, number, 0);
	return -1;
}

static bool receive_data(struct trunk *trunk, struct channel *channel, struct reader content)
{
	const uint64_t carried = reader_u64(&content);
	const bool is_stream = reader_u8(&content);
	AUTO_FD int fd = -1;
	struct piece *piece;

	if (content.bad || !content.left || (channel && channel->unpaid >= CHANNEL_WINDOW) ||
	    (carried && (carried % 2 == trunk->next_number % 2 || find(trunk, carried))))
		return false;
	fd = carried ? receive_socket(trunk, carried, is_stream) : -1;
	if (!channel)
		return true;
	piece = xcalloc(1, sizeof(*piece));
	*piece = (struct piece){ .cost = content.left + PIECE_TOLL, .fd = take_fd(&fd) };
	buf_add(&piece->bytes, content.at, content.left);
	list_append(&channel->queue, &piece->link);
	channel->unpaid += piece->cost;
	all_queued += piece->cost;
	return true;
}

/* A frame may cross its channel's FRAME_CLOSE on the way. */
static bool receive_frame(struct trunk *trunk, uint8_t type, uint64_t number, struct reader content)
{
	struct channel *channel = find(trunk, number);
	bool was_waiting;

	if (type > FRAME_CLOSE)
		return false;
	was_waiting = channel && !list_empty(&channel->queue);
	if (type == FRAME_DATA && !receive_data(trunk, channel, content))
		return false;
	if (!channel || type == FRAME_PING)
		return true;
	channel->credit += type == FRAME_CREDIT ? reader_u32(&content) : 0;
	channel->credit = MIN(channel->credit, (int64_t)CHANNEL_WINDOW);
	channel->is_to_shut |= type == FRAME_SHUT && channel->is_stream;
	channel->is_to_close |= type == FRAME_CLOSE;
	if (was_waiting && channel->is_stream && all_queued > QUEUED_MAX)
		channel_close(channel);
	else
		serve(channel);
	return true;
}

int trunk_receive(struct trunk *trunk, struct error *err)
{
	for (;;) {
		struct reader r = buf_reader(&trunk->in);
		const uint8_t type = reader_u8(&r);
		const uint64_t number = reader_u64(&r);
		const size_t len = reader_u32(&r);
		const struct reader content = reader_part(&r, len);

		if (len > PREFIX_LEN + CHANNEL_MESSAGE_MAX ||
		    (!r.bad && !receive_frame(trunk, type, number, content)))
			return fail(err, ERR_UNAVAILABLE, "it sent a malformed frame");
		if (trunk->out.len > TRUNK_UNREAD_MAX)
			return fail(err, ERR_UNAVAILABLE, "it sends, and does not read");
		if (r.bad)
			return 0;
		buf_consume(&trunk->in, trunk->in.len - r.left);
	}
}

void trunk_resume(struct trunk *trunk)
{
	while (trunk->out.len < TRUNK_OUT_MAX && !list_empty(&trunk->stalled))
		serve(LIST_FIRST(&trunk->stalled, struct channel, stall));
}

void trunk_ping(struct trunk *trunk)
{
	begin_frame(trunk, FRAME_PING, 0, 0);
}

/* The first channel is 1. Those of the end that dialled are odd, and the others even. */
void trunk_open(struct trunk *trunk, int fd, bool has_dialled, void (*has_output)(struct trunk *))
{
	*trunk = (struct trunk){ .has_output = has_output, .next_number = has_dialled };
	list_init(&trunk->channels);
	list_init(&trunk->stalled);
	channel_open(trunk, 1, fd, false);
}

void trunk_close(struct trunk *trunk)
{
	LIST_EACH(channel, &trunk->channels, struct channel, link)
		channel_free(channel);
	buf_free(&trunk->in);
	buf_free(&trunk->out);
}
