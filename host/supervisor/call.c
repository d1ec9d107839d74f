/*
 * call.c - messages to and from api.
 * Runs in: supervisor. Trusts: nothing of api's. A connection is not read while it has replies
 * waiting or too many calls open, which bounds what it can make us hold.
 */
#include "call.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#include "identity.h"
#include "lib/clock.h"
#include "lib/log.h"
#include "lib/loop.h"
#include "lib/message.h"

#define CLIENTS_MAX 256
#define PEERS_MAX \
	(2UL * NODES_MAX) /* a node may dial again before its last connection has closed */

struct client {
	struct link link;
	struct watch watch;
	struct link outbox;
	size_t calls;
	bool is_peer;
};

struct letter {
	struct link link;
	struct buf bytes;
	int fd;
};

static struct watch gate_watch;
static struct link clients = { &clients, &clients };
static size_t client_count, peer_count;
static void (*handle)(struct call *);

static void free_letter(struct letter *letter)
{
	list_remove(&letter->link);
	buf_free(&letter->bytes);
	drop_fd(&letter->fd);
	free(letter);
}

static void update_interest(struct client *client)
{
	if (!list_empty(&client->outbox))
		watch_set(&client->watch, EPOLLOUT);
	else
		watch_set(&client->watch, client->calls < CONTROL_PENDING_MAX ? EPOLLIN : 0);
}

static void free_if_unused(struct client *client)
{
	if (!watch_active(&client->watch) && client->calls == 0)
		free(client);
}

static void disconnect(struct client *client)
{
	LIST_EACH(letter, &client->outbox, struct letter, link)
		free_letter(letter);
	watch_close(&client->watch);
	list_remove(&client->link);
	--*(client->is_peer ? &peer_count : &client_count);
	free_if_unused(client);
}

/* A connection that has failed is left for on_ready() to close, so no caller sees it vanish. */
static void send_reply(struct client *client, const struct control_reply *reply,
		       const struct buf *tail, int fd)
{
	const struct buf bytes = tail ? *tail : (struct buf){ 0 };
	struct letter *letter;

	if (!watch_active(&client->watch) ||
	    (list_empty(&client->outbox) &&
	     message_send(client->watch.fd, reply, sizeof(*reply), bytes.data, bytes.len, fd) == 0))
		return;
	letter = xcalloc(1, sizeof(*letter));
	letter->fd = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
	buf_add(&letter->bytes, reply, sizeof(*reply));
	buf_add(&letter->bytes, bytes.data, bytes.len);
	list_append(&client->outbox, &letter->link);
	update_interest(client);
}

static bool flush(struct client *client)
{
	LIST_EACH(letter, &client->outbox, struct letter, link) {
		if (message_send(client->watch.fd, letter->bytes.data, letter->bytes.len, NULL, 0,
				 letter->fd) < 0)
			return errno == EAGAIN;
		free_letter(letter);
	}
	return true;
}

/* Gives 1 after a message, 0 if there is none, and -1 at the end. */
static int receive(struct client *client, bool only_notes)
{
	static struct {
		struct control_request request;
		uint8_t tail[CONTROL_TAIL_MAX];
	} in;
	AUTO_FD int fd = -1;
	ssize_t len = message_receive(client->watch.fd, &in, sizeof(in), &fd);
	size_t tail_len = (size_t)len - sizeof(in.request);
	struct call *call;

	if (len < (ssize_t)sizeof(in.request))
		return len < 0 && errno == EAGAIN ? 0 : len < 0 && errno == ECONNRESET ? 1 : -1;
	if (only_notes && in.request.op != OP_AUDIT_NOTE) {
		explicit_bzero(&in, (size_t)len);
		return 1;
	}
	call = xcalloc(1, sizeof(*call) + tail_len);
	call->request = in.request;
	call->tail = reader_of(memcpy(call + 1, in.tail, tail_len), tail_len);
	call->tail_len = tail_len;
	call->fd = take_fd(&fd);
	call->client = client;
	call->arrived_ns = clock_ns(CLOCK_MONOTONIC);
	list_init(&call->link);
	explicit_bzero(&in, (size_t)len);
	client->calls++;
	handle(call);
	return 1;
}

static void on_ready(struct watch *watch, uint32_t events)
{
	struct client *client = CONTAINER_OF(watch, struct client, watch);

	if (!(events & (EPOLLHUP | EPOLLERR)) && flush(client) &&
	    (!(events & EPOLLIN) || receive(client, false) >= 0)) {
		update_interest(client);
		return;
	}
	shutdown(watch->fd, SHUT_RD);
	while (receive(client, true) > 0) /* what these tell of has been done */
		continue;
	disconnect(client);
}

static void send_identity(struct client *client)
{
	AUTO_BUF struct buf tail = { 0 };
	struct control_reply reply;

	memset(&reply, 0, sizeof(reply));
	identity_describe(&reply, &tail);
	send_reply(client, &reply, &tail, -1);
}

void call_push_identity(void)
{
	LIST_EACH(client, &clients, struct client, link)
		if (!client->is_peer)
			send_identity(client);
}

static struct client *add_client(int *fd, bool is_peer)
{
	struct client *client = xcalloc(1, sizeof(*client));
	struct error err;

	if (watch_start(&client->watch, *fd, EPOLLIN, on_ready, &err) < 0) {
		free(client);
		return NULL;
	}
	take_fd(fd);
	client->is_peer = is_peer;
	list_init(&client->outbox);
	list_append(&clients, &client->link);
	++*(is_peer ? &peer_count : &client_count);
	return client;
}

void call_add_peer(int fd, const struct control_reply *greeting)
{
	struct client *client = peer_count < PEERS_MAX ? add_client(&fd, true) : NULL;

	if (client)
		send_reply(client, greeting, NULL, -1);
	drop_fd(&fd);
}

static void on_gate(struct watch *watch, UNUSED uint32_t events)
{
	AUTO_FD int fd = gate_accept(watch->fd);
	struct client *client;

	if (fd < 0 && errno == EPIPE)
		log_fatal("init has closed the gate");
	client = fd < 0 || client_count == CLIENTS_MAX ? NULL : add_client(&fd, false);
	if (client)
		send_identity(client);
}

int call_setup(int gate, void (*on_call)(struct call *), struct error *err)
{
	handle = on_call;
	return watch_start(&gate_watch, gate, EPOLLIN, on_gate, err);
}

static void answer(struct call *call, enum control_reply_kind kind, struct control_reply *reply,
		   const struct buf *tail, int fd)
{
	struct client *client = call->client;
	struct control_reply empty = { 0 };

	reply = reply ? reply : &empty;
	reply->kind = kind;
	reply->serial = call->request.serial;
	send_reply(client, reply, tail, fd);
	if (kind == CONTROL_ITEM)
		return;
	if (call->release)
		call->release(call);
	explicit_bzero(call->request.key, sizeof(call->request.key));
	explicit_bzero(call + 1, call->tail_len); /* it may hold a secret */
	drop_fd(&call->fd);
	free(call);
	client->calls--;
	update_interest(client);
	free_if_unused(client);
}

void call_item(struct call *call, struct control_reply *reply, const struct buf *tail)
{
	answer(call, CONTROL_ITEM, reply, tail, -1);
}

void call_done(struct call *call, struct control_reply *reply, const struct buf *tail, int fd)
{
	answer(call, CONTROL_DONE, reply, tail, fd);
}

void call_fail(struct call *call, const struct error *err)
{
	struct control_reply reply = { .error = *err };

	if (call->route.is_by_token && err->kind == ERR_UNAVAILABLE)
		reply.error.kind = ERR_DEADLINE;
	answer(call, CONTROL_FAILED, &reply, NULL, -1);
}

bool call_is_abandoned(const struct call *call)
{
	return !watch_active(&call->client->watch);
}

bool call_has_clients(void)
{
	return client_count > 0;
}

bool call_is_from_peer(const struct call *call)
{
	return call->client->is_peer;
}

void call_decline(struct call *call, const struct error *err)
{
	answer(call, CONTROL_ELSEWHERE, &(struct control_reply){ .error = *err }, NULL, -1);
}

void call_rewind(struct call *call)
{
	call->tail = reader_of(call + 1, call->tail_len);
}
