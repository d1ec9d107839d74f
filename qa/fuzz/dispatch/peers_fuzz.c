/*
 * peers_fuzz.c - what other nodes say to this one's supervisor, or `cluster` says in their place;
 * and who `cluster` says are etcd's members. Each of api's requests is answered once, an error is
 * fit to show, a list keeps its order and its limit, and no sign-in counts that a node has not
 * sealed. No connection and no question is left once the nodes have gone.
 *
 *   Q  u8 op, u8 flags, bytes      api's request, with these after its key. It is about the second
 *                                  node (1), or by a sign-in that this made (2)
 *   G  u8 node, u8 flaw, u16 length of a request, u16 length of a reply      its greeting
 *   A  u8 node, u8 kind, u8 which, u16 length, that many bytes, payload
 *                                  its reply to the request that it heard `which` before the last
 *   S  u8 node, u8 role            it vouches for the sign-in, under the cluster's seal
 *   r  u8 node, bytes              any message
 *   X  u8 node                     it hangs up
 *   P  u8 op, payload              a node's request to this one
 *   C                              it is time to report to the leader
 *   M  payload                     the leader asks for etcd's members, and this is the answer
 *   L  u8 node                     that node leads
 *
 * This node is 0. It asks itself, as it does the other two.
 */
#include "lib/test.h"

#include <sys/socket.h>

#include "appliance.h"
#include "caller.h"
#include "common/args.h"
#include "common/replay.h"
#include "common/target.h"
#include "common/wire.h"
#include "jobs.h"
#include "lib/loop.h"
#include "lib/message.h"
#include "listing.h"
#include "node/census.h"
#include "node/council.h"
#include "node/courier.h"
#include "node/forward.h"
#include "node/mirror.h"
#include "node/peer.h"
#include "sign_in.h"

#define NODES 3
#define FIRST_ADDRESS 0xc0000201U /* 192.0.2.1 */
#define HEARD_KEPT 8
#define TURNS 4 /* a request to itself takes three */
#define HEAD_MAX (32 * KIB)
#define BODY_AT offsetof(struct control_request, create)
#define DAY_MS (24 * 3600000UL)
#define SIGN_IN "bbbb___________________________\n_______________________________"

enum { NAMES_NODE = 1, BY_SIGN_IN = 2 };
enum { WRONG_KIND = 1, WRONG_WIRE, WRONG_NODE };

static const struct error undone = { ERR_UNAVAILABLE, "no job is done here" };

static struct far_node {
	const char *id, *mark;
	struct etcd_entry entry, lease;
	int fd;
	size_t reply_len;
	uint32_t heard[HEARD_KEPT], heard_count; /* serials */
} nodes[NODES] = { { "aaaaaaaa", "aaaa" }, { "bbbbbbbb", "bbbb" }, { "cccccccc", "cccc" } };

static struct {
	uint32_t count;
	struct control_cursor last;
} lists[CALLER_REQUESTS_MAX + 1]; /* by serial */

static struct link syncing = { &syncing, &syncing };
static struct buf members;
static int asker = -1;
static bool is_cluster_up, has_vouched;

WRAP(const struct etcd_entry *, mirror_find, enum kind kind, const char *name)
{
	for (const struct far_node *node = nodes; is_cluster_up && node < nodes + NODES; node++)
		if (kind == KIND_NODE && strcmp(name, node->mark) == 0)
			return &node->entry;
		else if (kind == KIND_LIVE && strcmp(name, node->id) == 0)
			return &node->lease;
	return NULL;
}

WRAP(struct link *, mirror_list, UNUSED enum kind kind)
{
	static struct link empty = { &empty, &empty };

	return &empty;
}

WRAP(int, mirror_check_fresh, UNUSED struct error *failure)
{
	return 0;
}

WRAP(void, mirror_sync, struct mirror_waiter *waiter)
{
	if (waiter)
		list_append(&syncing, &waiter->link);
}

WRAP(int, status_check, UNUSED struct error *failure)
{
	return 0;
}

WRAP(void, departure_be_removed, void)
{
}

WRAP(int, courier_dial, uint32_t address, UNUSED struct error *failure)
{
	struct far_node *node = &nodes[address - FIRST_ADDRESS];

	assert_in_range(address - FIRST_ADDRESS, 1, NODES - 1);
	drop_fd(&node->fd);
	return wire_open(SOCK_SEQPACKET, &node->fd);
}

/* A learner is only ever one of the cluster's own nodes. */
WRAP(int, courier_ask, enum cluster_op op, struct reader request, struct buf *answer,
     UNUSED struct error *failure)
{
	const enum member_op asked = reader_u8(&request);

	assert_int_equal(op, CLUSTER_MEMBERS);
	reader_u64(&request);
	if (asked == MEMBER_ADD_LEARNER)
		assert_non_null(strstr(reader_text(&request), "https://192.0.2."));
	buf_free(answer);
	buf_add(answer, members.data, members.len);
	return 0;
}

WRAP(void, proposal_try, struct proposal *proposal, UNUSED bool *is_busy)
{
	assert_int_equal(proposal->changes, 1);
	proposal_free(proposal);
}

static void check_place(const struct control_request *asked, const struct control_sandbox *item)
{
	struct control_cursor place = { .started_ms = item->started_ms };
	struct control_cursor *last = &lists[asked->serial].last;
	int order;

	memcpy(place.id, item->id, sizeof(place.id) - 1);
	order = listing_compare(last, &place);
	assert_true(!lists[asked->serial].count++ ||
		    (asked->list.ascending ? order < 0 : order > 0));
	assert_in_range(lists[asked->serial].count, 1, asked->list.limit);
	*last = place;
}

static void hear(const struct control_request *asked, const struct control_reply *reply,
		 UNUSED struct reader tail)
{
	if (reply->kind == CONTROL_FAILED) {
		assert_in_range(reply->error.kind, 0, ERR_KIND_COUNT - 1);
		assert_null(strchr(reply->error.text, '\x1b'));
	} else if (strcmp(asked->key, SIGN_IN) == 0) {
		assert_true(has_vouched);
	}
	if (reply->kind == CONTROL_ITEM && asked->op == OP_SANDBOX_LIST)
		check_place(asked, &reply->sandbox);
}

static void listen_as(struct far_node *node)
{
	static uint8_t message[HEAD_MAX + CONTROL_TAIL_MAX];
	ssize_t len;

	while ((len = message_receive(node->fd, message, sizeof(message), NULL)) > 0) {
		struct reader r = reader_of(message, (size_t)len);

		reader_u32(&r);
		node->heard[node->heard_count++ % HEARD_KEPT] = reader_u32(&r);
	}
}

static void settle(void)
{
	for (int i = 0; i < TURNS || jobs_oldest() || !list_empty(&syncing); i++) {
		struct mirror_waiter *waiter = LIST_FIRST(&syncing, struct mirror_waiter, link);
		AUTO_BUF struct buf unread = { 0 };

		assert_in_range(i, 0, 64 * KIB);
		if (waiter) {
			list_remove(&waiter->link);
			waiter->done(waiter, NULL);
		}
		if (jobs_oldest())
			jobs_skip(&undone);
		caller_listen();
		wire_receive(asker, &unread);
		for (size_t n = 1; n < NODES; n++)
			listen_as(&nodes[n]);
	}
}

/* Its own errors quote a request's texts, so those have no escape. */
static void ask(struct reader args)
{
	struct control_request request = { .op = reader_u8(&args) };
	const uint8_t flags = reader_u8(&args);
	AUTO_BUF struct buf lists_of_nothing = { 0 };

	if (memchr(args.at, '\x1b', args.left))
		return;
	args_copy(&args, (uint8_t *)&request + BODY_AT, sizeof(request) - BODY_AT);
	if (flags & NAMES_NODE)
		TEXT_COPY(request.node, nodes[1].id);
	if (flags & BY_SIGN_IN)
		TEXT_COPY(request.key, SIGN_IN);
	for (int i = 0; i < (request.op == OP_SANDBOX_CREATE ? 3 : 1); i++)
		buf_u32(&lists_of_nothing, 0);
	caller_ask(request, flags & BY_SIGN_IN ? ROLE_NONE : ROLE_MEMBER, &lists_of_nothing, -1);
}

/* Padded or cut to the length that its greeting had. */
static void send_reply(const struct far_node *node, const struct control_reply *reply,
		       const struct buf *tail)
{
	static uint8_t head[HEAD_MAX];

	memcpy(head, reply, sizeof(*reply));
	message_send(node->fd, head, node->reply_len, tail->data, tail->len, -1);
}

static void greet(struct far_node *node, struct reader args)
{
	const uint8_t flaw = reader_u8(&args);
	const uint16_t request_len = reader_u16(&args), reply_len = reader_u16(&args) % HEAD_MAX;
	struct control_reply reply;

	memset(&reply, 0, sizeof(reply));
	reply.kind = flaw == WRONG_KIND ? CONTROL_DONE : CONTROL_GREETING;
	reply.greeting.wire = CLUSTER_WIRE + (flaw == WRONG_WIRE);
	reply.greeting.request_len = request_len ? request_len : sizeof(struct control_request);
	TEXT_COPY(reply.greeting.node, flaw == WRONG_NODE ? nodes[0].id : node->id);
	node->reply_len = reply_len ? reply_len : sizeof(reply);
	send_reply(node, &reply, &(struct buf){ 0 });
}

static struct control_reply reply_of(const struct far_node *node, uint8_t kind, uint8_t which)
{
	struct control_reply reply;

	memset(&reply, 0, sizeof(reply));
	reply.kind = kind;
	reply.serial = node->heard[(node->heard_count - 1 - which) % HEARD_KEPT];
	return reply;
}

static void answer(const struct far_node *node, struct reader args)
{
	const uint8_t kind = reader_u8(&args), which = reader_u8(&args);
	const size_t len = reader_u16(&args);
	struct control_reply reply = reply_of(node, kind, which);
	AUTO_BUF struct buf tail = { 0 };

	args_copy(&args, &reply.error, MIN(len, sizeof(reply) - offsetof(typeof(reply), error)));
	args_add_payload(args, &tail);
	send_reply(node, &reply, &tail);
}

static void vouch(const struct far_node *node, struct reader args)
{
	const struct control_reply reply = reply_of(node, CONTROL_DONE, 0);
	AUTO_BUF struct buf plain = { 0 }, sealed = { 0 };

	for (int i = 0; i < 4; i++)
		buf_text(&plain, OUR_NAME);
	buf_u32(&plain, reader_u8(&args) % (ROLE_MEMBER + 1));
	vault_seal(SIGN_IN, buf_reader(&plain), &sealed);
	has_vouched = true;
	send_reply(node, &reply, &sealed);
}

static void ask_as_node(struct reader args)
{
	const struct control_request request = { .op = reader_u8(&args), .serial = 1 };
	AUTO_BUF struct buf tail = { 0 };

	args_add_payload(args, &tail);
	message_send(asker, &request, sizeof(request), tail.data, tail.len, -1);
}

static void list_members(struct reader args)
{
	buf_free(&members);
	args_add_payload(args, &members);
	replay_advance(DAY_MS / 1000);
	council_tick();
	while (jobs_oldest())
		jobs_finish();
}

static void choose_leader(size_t leader)
{
	for (size_t i = 0; i < NODES; i++) {
		nodes[i].lease.revision = i == leader ? 1 : 2;
		fleet_take(KIND_NODE, nodes[i].mark);
	}
}

static void speak_as(struct far_node *node, uint8_t op, struct reader args)
{
	if (op == 'G')
		greet(node, args);
	else if (op == 'A')
		answer(node, args);
	else if (op == 'S')
		vouch(node, args);
	else if (op == 'r')
		wire_send(node->fd, args.at, args.left);
	else if (op == 'X')
		close(take_fd(&node->fd));
	else if (op == 'L')
		choose_leader((size_t)(node - nodes));
}

static void step(uint8_t op, struct reader args)
{
	if (op == 'Q') {
		ask(args);
	} else if (op == 'P') {
		ask_as_node(args);
	} else if (op == 'C') {
		census_tick();
	} else if (op == 'M') {
		list_members(args);
	} else {
		struct far_node *node = &nodes[reader_u8(&args) % NODES];

		speak_as(node, op, args);
	}
	settle();
}

static void enrol(struct far_node *node)
{
	struct node_record record = { .address = FIRST_ADDRESS + (uint32_t)(node - nodes) };
	AUTO_PROPOSAL struct proposal proposal = { 0 };
	struct step step;

	TEXT_COPY(record.id, node->id);
	TEXT_COPY(record.mark, node->mark);
	TEXT_COPY(record.seat, node == nodes ? FIRST_SEAT : "");
	record.has_vote = node == nodes;
	fleet_propose(&proposal, NULL, &record);
	for (struct reader steps = buf_reader(&proposal.steps); step_next(&steps, &step);)
		if (step.type == STEP_PUT) {
			AUTO_FREE struct etcd_entry *entry =
				entry_open(step.key, 1, step.value, &err);

			node->entry = *entry;
		}
	node->fd = -1;
}

static void setup(void)
{
	static const uint8_t key[VAULT_KEY_LEN] = { 1 };
	static const struct membership own = {
		"aaaaaaaa", "aaaa", .charter = { .vault_key = key, .periods = { 30, 300, 3600 } }
	};

	appliance_setup();
	caller_setup(hear);
	membership = &own;
	sign_in_trust(forward_vouched);
	for (size_t i = 0; i < NODES; i++)
		enrol(&nodes[i]);
}

static void begin(void)
{
	int far_end;

	replay_go_on(); /* the census and the council remember when they are next due */
	appliance_enter();
	is_cluster_up = true;
	has_vouched = false;
	memset(lists, 0, sizeof(lists));
	choose_leader(1);
	caller_connect();
	asker = wire_open(SOCK_SEQPACKET, &far_end);
	call_add_peer(far_end, &(struct control_reply){ CONTROL_GREETING });
}

static void end(void)
{
	for (int i = 0; i < 2 * PLACEMENT_TRIES + 2; i++) {
		for (size_t n = 1; n < NODES; n++)
			close(take_fd(&nodes[n].fd));
		replay_advance(DAY_MS);
		settle();
	}
	caller_hang_up();
	close(take_fd(&asker));
	is_cluster_up = false;
	choose_leader(0);
	peer_tidy();
	settle();
	assert_int_equal(fleet_count(), 0);
	appliance_leave();
	settle();
}

const struct target target = { setup, begin, step, end };
