/*
 * whereabouts_test.c - who may wait for a sandbox that is on its way. The test plays the places
 * where calls wait, and etcd's entry.
 */
#define call_done played_done
#define call_is_from_peer played_is_from_peer
#define fleet_find played_find_node
#define fleet_is_own played_is_own
#define forward_to played_forward
#define holding_read played_read
#define mirror_find played_find
#define moving_defer played_moving_defer
#define moving_has played_moving_has
#define operation_defer played_operation_defer
#define sandbox_find played_find_sandbox
#define stored_defer played_stored_defer
#define stored_is_arriving played_is_arriving
#define stored_open played_open
#include "node/whereabouts.c" /* NOLINT(bugprone-suspicious-include) */

#include "lib/test.h"

enum stage { LEAVING, FETCHED, RESUMING, TAKEN };

static enum stage stage;
static struct sandbox sandbox;
static size_t waiting, forwarded, done;

void played_done(UNUSED struct call *call, UNUSED struct control_reply *reply,
		 UNUSED const struct buf *tail, UNUSED int fd)
{
	done++;
}

bool played_is_from_peer(UNUSED const struct call *call)
{
	return false;
}

struct node *played_find_node(UNUSED const char *id)
{
	static struct node other = { .record.id = "other" };

	return &other;
}

bool played_is_own(UNUSED const struct node *node)
{
	return false;
}

int played_forward(UNUSED struct call *call, UNUSED const struct node *node, UNUSED bool settles)
{
	forwarded++;
	return 1;
}

struct berth played_read(UNUSED const struct etcd_entry *entry)
{
	return (struct berth){ "other", "team", .is_stored = stage == FETCHED };
}

const struct etcd_entry *played_find(UNUSED enum kind kind, UNUSED const char *name)
{
	static const struct etcd_entry entry = { .name = "id" };

	return &entry;
}

bool played_moving_has(UNUSED const char *id)
{
	return stage == LEAVING || stage == TAKEN;
}

bool played_moving_defer(UNUSED struct call *call, const char *id)
{
	waiting += played_moving_has(id);
	return played_moving_has(id);
}

bool played_is_arriving(UNUSED const char *id)
{
	return stage == FETCHED;
}

bool played_stored_defer(UNUSED struct call *call, UNUSED const char *id)
{
	waiting += stage == FETCHED;
	return stage == FETCHED;
}

int played_operation_defer(UNUSED struct sandbox *busy, UNUSED struct call *call,
			   UNUSED struct error *failure)
{
	waiting++;
	return 0;
}

struct sandbox *played_find_sandbox(UNUSED const char *id, UNUSED const char *team,
				    UNUSED struct error *failure)
{
	sandbox.state = stage == RESUMING ? SB_RESUMING : SB_PAUSED;
	return stage == LEAVING || stage == RESUMING ? &sandbox : NULL;
}

int played_open(UNUSED const struct etcd_entry *entry, struct sandbox *stored,
		UNUSED struct error *failure)
{
	*stored = sandbox;
	return 0;
}

static int ask(uint32_t op, uint16_t port, const char *token)
{
	struct call call = { .request = { .op = op, .open = { .id = "id", .port = port } } };

	TEXT_COPY(call.request.open.token, token);
	return whereabouts_follow(&call, false, &err);
}

static int set_up(UNUSED void **state)
{
	sandbox.record.info = (struct control_sandbox){ .access_token = "access",
							.traffic_token = "traffic",
							.private_ports = true,
							.lifecycle.auto_resume = true };
	waiting = forwarded = done = 0;
	return 0;
}

static void only_the_right_token_waits_for_a_sandbox_on_its_way(UNUSED void **state)
{
	for (stage = LEAVING; stage <= RESUMING; stage++) {
		const int refused = stage == FETCHED ? -1 : 0; /* or else by its handler */

		waiting = 0;
		assert_int_equal(ask(OP_SANDBOX_OPEN, ENVD_PORT, "traffic"), refused);
		assert_int_equal(ask(OP_SANDBOX_OPEN, 8000, ""), refused);
		assert_int_equal(ask(OP_SANDBOX_OPEN_SIGNED, ENVD_PORT, "access"), refused);
		assert_int_equal(ask(OP_SANDBOX_BEFORE_COMMAND, 8000, "traffic"), refused);
		assert_int_equal(waiting, 0);
		assert_int_equal(ask(OP_SANDBOX_OPEN, ENVD_PORT, "access"), 1);
		assert_int_equal(ask(OP_SANDBOX_OPEN, 8000, "traffic"), 1);
		assert_int_equal(ask(OP_SANDBOX_BEFORE_COMMAND, ENVD_PORT, "access"), 1);
		assert_int_equal(waiting, 3);
	}
}

static void traffic_to_a_public_port_waits_with_no_token(UNUSED void **state)
{
	sandbox.record.info.private_ports = false;
	for (stage = LEAVING; stage <= RESUMING; stage++)
		assert_int_equal(ask(OP_SANDBOX_OPEN, 8000, ""), 1);
	assert_int_equal(waiting, 3);
}

static void a_token_that_this_node_cannot_check_waits_only_at_the_holder(UNUSED void **state)
{
	stage = TAKEN;
	assert_int_equal(ask(OP_SANDBOX_OPEN, ENVD_PORT, "wrong"), 1);
	assert_int_equal(forwarded, 1);
	assert_int_equal(waiting, 0);
}

static void a_probe_finds_a_sandbox_on_its_way_running_and_does_not_wait(UNUSED void **state)
{
	for (stage = LEAVING; stage <= TAKEN; stage++)
		assert_int_equal(ask(OP_SANDBOX_PROBE, ENVD_PORT, ""), 1);
	assert_int_equal(done, 4);
	assert_int_equal(waiting, 0);
}

#define CASE(name) cmocka_unit_test_setup(name, set_up)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(only_the_right_token_waits_for_a_sandbox_on_its_way),
		CASE(traffic_to_a_public_port_waits_with_no_token),
		CASE(a_token_that_this_node_cannot_check_waits_only_at_the_holder),
		CASE(a_probe_finds_a_sandbox_on_its_way_running_and_does_not_wait),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
