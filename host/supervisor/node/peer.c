/*
 * peer.c - one connection to each node that has been asked anything, kept until it breaks.
 * Runs in: supervisor. Trusts: a reply as far as api would have trusted its own supervisor's.
 *
 * Nothing is sent until the far supervisor has greeted us, so a request that fails before then
 * is known not to have been carried out.
 */
#include "node/peer.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "call.h"
#include "lib/clock.h"
#include "lib/loop.h"
#include "lib/message.h"
#include "lib/policy.h"
#include "node/courier.h"
#include "node/departure.h"
#include "node/mirror.h"

#define HEAD_MAX (16 * KIB)
#define ITEMS_LEN_MAX (64 * MIB) /* of one answer */
#define REPLIES_PER_TURN 64
#define REDIAL_MS 1000 /* until then, a node that could not be reached fails calls at once */

struct peer {
	struct link link;
	char node[NODE_ID_SIZE];
	uint32_t address, serial;
	struct watch watch;
	struct timer deadline;
	size_t request_len, reply_len; /* as its release has them; 0 until it has greeted us */
	struct link queued, sent;
	struct error failure;
	uint64_t redial_ms;
};

static struct link peers = { &peers, &peers };
static struct watch gate;

static void fail_question(struct question *question, const struct peer *peer)
{
	struct control_reply reply = { .kind = CONTROL_FAILED, .error = peer->failure };
	char address[POLICY_ADDRESS_SIZE];

	policy_format_address(peer->address, address);
	error_wrap(&reply.error, "node %s at %s %s", peer->node, address,
		   question->was_sent ? "did not answer" : "cannot be reached");
	reply.error.kind = ERR_UNAVAILABLE;
	list_remove(&question->link);
	vault_wipe(&question->tail);
	question->is_cut_off = true;
	question->hear(question, &reply, reader_of(NULL, 0), -1);
}

/* Whoever hears of it may ask again, so the lists are taken first. */
static void cut(struct peer *peer)
{
	struct link failed = { &failed, &failed };

	if (!peer->reply_len && watch_active(&peer->watch))
		peer->redial_ms = clock_mono_ms() + REDIAL_MS;
	watch_close(&peer->watch);
	timer_stop(&peer->deadline);
	peer->request_len = peer->reply_len = 0;
	for (struct link *list = &peer->queued; list <= &peer->sent; list++)
		LIST_EACH(question, list, struct question, link) {
			list_remove(&question->link);
			list_append(&failed, &question->link);
		}
	LIST_EACH(question, &failed, struct question, link)
		fail_question(question, peer);
}

static void on_deadline(struct timer *timer)
{
	cut(CONTAINER_OF(timer, struct peer, deadline));
}

static bool is_zero(const uint8_t *bytes, size_t len)
{
	return !len || (!*bytes && memcmp(bytes, bytes + 1, len - 1) == 0);
}

/* A request of this release is padded or cut to the length of that one's. */
static int send_question(struct peer *peer, struct question *question)
{
	static uint8_t head[HEAD_MAX];
	const size_t len = sizeof(question->request);
	int result;

	question->request.serial = ++peer->serial ? peer->serial : ++peer->serial;
	memcpy(head, &question->request, len);
	if (!is_zero(head + peer->request_len, len - MIN(len, peer->request_len)))
		memset(head, 0xff,
		       sizeof(question->request.op)); /* so that it is refused as unknown */
	result = message_send(peer->watch.fd, head, peer->request_len, question->tail.data,
			      question->tail.len, question->fd);
	explicit_bzero(head, len);
	return result;
}

static void send_queued(struct peer *peer)
{
	LIST_EACH(question, &peer->queued, struct question, link) {
		if (!peer->request_len || send_question(peer, question) < 0)
			break;
		question->was_sent = true;
		vault_wipe(&question->tail);
		explicit_bzero(question->request.key, sizeof(question->request.key));
		list_remove(&question->link);
		list_append(&peer->sent, &question->link);
	}
	watch_set(&peer->watch,
		  EPOLLIN | (peer->request_len && !list_empty(&peer->queued) ? EPOLLOUT : 0));
}

static int take_greeting(struct peer *peer, struct reader message, struct control_reply *reply)
{
	struct control_greeting *greeting = &reply->greeting;
	struct error *err = &peer->failure;

	if (message.left == sizeof(*err)) {
		reader_copy(&message, err, sizeof(*err));
		error_sanitize(err);
		if (err->kind == ERR_FORBIDDEN)
			departure_be_removed();
		return -1;
	}
	memcpy(reply, message.at, MIN(message.left, sizeof(*reply)));
	TEXT_SEAL(greeting->node);
	if (reply->kind != CONTROL_GREETING || greeting->wire != CLUSTER_WIRE ||
	    greeting->request_len > HEAD_MAX || !greeting->request_len || message.left > HEAD_MAX)
		return fail(err, ERR_UNAVAILABLE, "its release cannot work with this one");
	if (strcmp(greeting->node, peer->node) != 0)
		return fail(err, ERR_UNAVAILABLE, "another node has that address");
	peer->request_len = greeting->request_len;
	peer->reply_len = message.left;
	timer_stop(&peer->deadline);
	return 0;
}

static int take_reply(struct peer *peer, struct control_reply *reply, struct reader tail, int fd)
{
	LIST_EACH(question, &peer->sent, struct question, link) {
		if (question->request.serial != reply->serial)
			continue;
		question->heard_len += sizeof(*reply) + tail.left;
		if (question->heard_len > ITEMS_LEN_MAX)
			return fail(&peer->failure, ERR_UNAVAILABLE, "its answer is over %lu MiB",
				    ITEMS_LEN_MAX / MIB);
		if (reply->kind != CONTROL_ITEM)
			list_remove(&question->link);
		if (reply->kind != CONTROL_ITEM && reply->kind != CONTROL_DONE)
			error_sanitize(&reply->error);
		question->hear(question, reply, tail, fd);
		break;
	}
	return 0;
}

/* Gives 1 after a message, 0 if there is none, and -1 at the end. */
static int receive(struct peer *peer)
{
	static uint8_t in[HEAD_MAX + CONTROL_TAIL_MAX];
	AUTO_FD int fd = -1;
	const ssize_t len = message_receive(peer->watch.fd, in, sizeof(in), &fd);
	struct reader message = reader_of(in, (size_t)MAX(len, 0));
	struct control_reply reply;
	int result;

	if (len < 0 && errno == EAGAIN)
		return 0;
	if (len <= 0 || message.left < peer->reply_len ||
	    (peer->reply_len && message.left - peer->reply_len > CONTROL_TAIL_MAX))
		return fail(&peer->failure, ERR_UNAVAILABLE, "the connection to it was lost");
	memset(&reply, 0, sizeof(reply));
	if (!peer->reply_len)
		return take_greeting(peer, message, &reply) < 0 ? -1 : 1;
	memcpy(&reply, reader_take(&message, peer->reply_len), MIN(peer->reply_len, sizeof(reply)));
	result = take_reply(peer, &reply, message, fd);
	explicit_bzero(in, (size_t)len);
	return result < 0 ? -1 : 1;
}

static void on_ready(struct watch *watch, UNUSED uint32_t events)
{
	struct peer *peer = CONTAINER_OF(watch, struct peer, watch);
	int result = 1;

	for (int i = 0; i < REPLIES_PER_TURN && result > 0; i++)
		result = receive(peer);
	if (result < 0)
		cut(peer);
	else
		send_queued(peer);
}

static void admit(int fd)
{
	struct control_reply reply;

	memset(&reply, 0, sizeof(reply));
	reply.kind = CONTROL_GREETING;
	reply.greeting.wire = CLUSTER_WIRE;
	reply.greeting.request_len = sizeof(struct control_request);
	TEXT_COPY(reply.greeting.node, membership->node);
	call_add_peer(fd, &reply);
}

static int dial_self(struct error *err)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) < 0)
		return fail_errno(err, "make a socket");
	admit(pair[1]);
	return pair[0];
}

static void dial(struct peer *peer, const struct node *node)
{
	const uint32_t patience_s = charter_lease_s(&membership->charter);
	AUTO_FD int fd = -1;

	peer->address = node->record.address;
	if (clock_mono_ms() >= peer->redial_ms)
		fd = fleet_is_own(node) ? dial_self(&peer->failure)
					: courier_dial(peer->address, &peer->failure);
	if (fd < 0 || watch_start(&peer->watch, fd, EPOLLIN, on_ready, &peer->failure) < 0) {
		timer_start(&peer->deadline, 0, on_deadline);
		return;
	}
	take_fd(&fd);
	error_set(&peer->failure, ERR_UNAVAILABLE, "it was silent for %u s", patience_s);
	timer_start(&peer->deadline, patience_s * 1000UL, on_deadline);
}

static struct peer *peer_of(const char *node)
{
	struct peer *made;

	LIST_EACH(peer, &peers, struct peer, link)
		if (strcmp(peer->node, node) == 0)
			return peer;
	made = xcalloc(1, sizeof(*made));
	TEXT_COPY(made->node, node);
	list_init(&made->queued);
	list_init(&made->sent);
	list_append(&peers, &made->link);
	return made;
}

void peer_knock(const struct node *node)
{
	struct peer *peer = peer_of(node->record.id);

	if (!watch_active(&peer->watch) && !timer_active(&peer->deadline))
		dial(peer, node);
}

void peer_ask(struct question *question, const struct node *node,
	      const struct control_request *request, struct reader tail, int fd)
{
	struct peer *peer = peer_of(node->record.id);

	*question = (struct question){ .hear = question->hear, .request = *request, .fd = fd };
	question->request.relay.revision = mirror_rows_revision();
	TEXT_COPY(question->node, peer->node);
	buf_add(&question->tail, tail.at, tail.left);
	list_append(&peer->queued, &question->link);
	peer_knock(node);
	send_queued(peer);
}

void peer_tidy(void)
{
	LIST_EACH(peer, &peers, struct peer, link) {
		const struct node *node = fleet_find(peer->node);

		if (node && (!node->record.is_lost || fleet_is_own(node)))
			continue;
		error_set(&peer->failure, ERR_UNAVAILABLE, node ? "it is lost" : "it has left");
		cut(peer);
		if (node || !list_empty(&peer->queued))
			continue;
		list_remove(&peer->link);
		free(peer);
	}
}

static void on_gate(struct watch *watch, UNUSED uint32_t events)
{
	const int fd = gate_accept(watch->fd);

	if (fd >= 0)
		admit(fd);
}

int peer_setup(struct error *err)
{
	_Static_assert(sizeof(struct control_request) <= HEAD_MAX, "it fits send_question()");
	return watch_start(&gate, courier_gate(), EPOLLIN, on_gate, err);
}
