/*
 * client.c - framed, non-blocking streams.
 * Runs in: volume. Trusts: no byte, nor that a peer ever reads.
 */
#include "client.h"

#include <errno.h>
#include <sys/socket.h>

#define REQUEST_MAX (FUSE_DATA_MAX + 4 * KIB)
#define FIRST_READ_LEN (4 * KIB)

static struct link clients = { &clients, &clients };
static size_t count;

static void finish(struct client *client)
{
	if (client->release)
		client->release(client);
	buf_free(&client->holds.ids);
	client->release = NULL;
	client->on_frame = NULL;
	client->produce = NULL;
}

static void close_client(struct client *client)
{
	finish(client);
	shutdown(client->watch.fd, SHUT_RDWR); /* the supervisor has a copy of a mount's */
	watch_close(&client->watch);
	buf_free(&client->in);
	buf_free(&client->out);
	list_remove(&client->link);
	free(client);
	count--;
}

/* These two give false at the end of the stream. */
static bool receive(struct client *client)
{
	struct buf *in = &client->in;
	const size_t room = in->len ? REQUEST_MAX - in->len : FIRST_READ_LEN;
	const ssize_t len =
		room ? recv(client->watch.fd, buf_reserve(in, room), room, MSG_DONTWAIT) : 0;

	in->len += (size_t)MAX(len, 0);
	return len > 0 || (len < 0 && errno == EAGAIN);
}

static bool flush(struct client *client)
{
	struct buf *out = &client->out;
	const ssize_t len =
		out->len ? send(client->watch.fd, out->data, out->len, MSG_DONTWAIT | MSG_NOSIGNAL)
			 : 0;

	buf_consume(out, (size_t)MAX(len, 0));
	return len >= 0 || errno == EAGAIN;
}

static bool has_work(const struct client *client)
{
	struct error ignored;
	struct frame frame;

	return client->produce || frame_parse(&client->in, &frame, &ignored) != 0;
}

static int take_frame(struct client *client, struct error *err)
{
	struct frame frame;
	const int found = client->on_frame ? frame_parse(&client->in, &frame, err) : 0;

	if (found < 0 || (found && client->on_frame(client, &frame, err) < 0))
		return -1;
	if (found)
		buf_consume(&client->in, frame.len);
	return 0;
}

static bool advance(struct client *client)
{
	struct error err;

	if (client->out.len)
		return flush(client);
	if (!has_work(client) && !receive(client))
		return false;
	if ((client->produce ? client->produce(client, &err) : take_frame(client, &err)) < 0) {
		buf_free(&client->out);
		frame_add_error(&client->out, &err);
		finish(client);
	}
	if (!client->on_frame)
		buf_free(&client->in);
	return flush(client);
}

static void on_ready(struct watch *watch, UNUSED uint32_t events)
{
	struct client *client = CONTAINER_OF(watch, struct client, watch);

	if (advance(client))
		watch_set(watch, client->out.len || has_work(client) ? EPOLLOUT : EPOLLIN);
	else
		close_client(client);
}

void client_accept(int fd, frame_fn *on_frame)
{
	struct client *client = xcalloc(1, sizeof(*client));
	struct error err;

	if (count == VOLUME_STREAMS_MAX ||
	    watch_start(&client->watch, fd, EPOLLIN, on_ready, &err) < 0) {
		shutdown(fd, SHUT_RDWR);
		close(fd);
		free(client);
		return;
	}
	client->on_frame = on_frame;
	list_append(&clients, &client->link);
	count++;
}

void client_close_all(void)
{
	LIST_EACH(client, &clients, struct client, link)
		close_client(client);
}

size_t client_count(void)
{
	return count;
}

bool client_holds(uint64_t node)
{
	LIST_EACH(client, &clients, struct client, link)
		if (holds_has(&client->holds, node))
			return true;
	return false;
}
