/*
 * ration_test.c - calls that wait for a node or an etcd that never answers.
 */
#define call_fail played_fail
#define call_is_from_peer played_is_from_peer
#define dispatch played_dispatch
#define holding_read played_read
#define mirror_find played_find
#include "node/ration.c" /* NOLINT(bugprone-suspicious-include) */

#include "lib/test.h"
#include "node/forward.h"
#include "node/gather.h"
#include "node/stored.h"

static struct call calls[4096];
static size_t used, refused, dispatched;
static const struct call *last_dispatched;
static bool is_peer;

void played_fail(UNUSED struct call *call, const struct error *failure)
{
	err = *failure;
	refused++;
}

bool played_is_from_peer(UNUSED const struct call *call)
{
	return is_peer;
}

void played_dispatch(struct call *call)
{
	last_dispatched = call;
	dispatched++;
}

struct berth played_read(UNUSED const struct etcd_entry *entry)
{
	return (struct berth){ .team = "team" };
}

const struct etcd_entry *played_find(UNUSED enum kind kind, const char *name)
{
	static const struct etcd_entry entry;

	return strstr(name, "paused") ? &entry : NULL;
}

static struct call *new_call(uint32_t op, const char *team, const char *sandbox)
{
	struct call *call = &calls[used++];

	assert_true(used <= ARRAY_LEN(calls));
	*call = (struct call){ .request.op = op, .key.role = ROLE_MEMBER };
	TEXT_COPY(call->key.team_id, team);
	TEXT_COPY(call->request.open.id, sandbox);
	return call;
}

static bool admit(struct call *call)
{
	return ration_admit(call, &call->key);
}

/* Gives how many get a place. */
static size_t flood(uint32_t op, const char *team, const char *sandbox)
{
	size_t count = 0;

	while (admit(new_call(op, team, sandbox)))
		count++;
	return count;
}

static void answer(struct call *call)
{
	if (call->release)
		call->release(call);
	call->release = NULL;
}

static int answer_all(UNUSED void **state)
{
	for (size_t i = 0; i < used; i++)
		answer(&calls[i]);
	used = refused = dispatched = 0;
	is_peer = false;
	return keyed.parties || keyless.parties || notes.parties;
}

static void each_team_leaves_as_many_places_as_it_takes(UNUSED void **state)
{
	struct call *revocation;

	assert_int_equal(flood(OP_SANDBOX_CONNECT, "first", ""), 768);
	assert_fails(-1, ERR_EXHAUSTED, "limit of 1536");
	assert_true(admit(&calls[0])); /* again, as when it is sent to another node */
	assert_int_equal(flood(OP_SANDBOX_CONNECT, "second", ""), 384);
	assert_true(admit(new_call(OP_SANDBOX_KILL, "third", "")));

	revocation = new_call(OP_KEY_REVOKE, "first", "");
	revocation->key.role = ROLE_ADMINISTRATOR;
	TEXT_COPY(revocation->key.id, "key");
	assert_true(admit(revocation));

	for (char team[] = "a"; *team <= 'z'; ++*team)
		flood(OP_SANDBOX_CONNECT, team, "");
	assert_int_equal(keyed.taken, 1536);
	answer_all(NULL);
	assert_int_equal(flood(OP_SANDBOX_CONNECT, "second", ""), 768);
}

static void callers_with_no_key_take_no_place_of_those_with_one(UNUSED void **state)
{
	assert_int_equal(flood(OP_SANDBOX_OPEN, "", "paused1"), 256);
	assert_int_equal(flood(OP_SANDBOX_PROBE, "", "paused2"), 0);
	assert_int_equal(flood(OP_SANDBOX_OPEN, "", "running"), 128);
	assert_int_equal(flood(OP_WHOAMI, "", ""), 64);
	for (char id[] = "a"; *id <= 'z'; ++*id)
		flood(OP_SANDBOX_OPEN, "", id);
	assert_int_equal(keyless.taken, 512);
	assert_fails(-1, ERR_EXHAUSTED, "limit of 512");
	assert_int_equal(flood(OP_SANDBOX_KILL, "team", "paused1"), 768);
}

static void another_nodes_call_has_its_place_there(UNUSED void **state)
{
	flood(OP_SANDBOX_CONNECT, "team", "");
	is_peer = true;
	assert_true(admit(new_call(OP_SANDBOX_CONNECT, "team", "")));
	assert_int_equal(keyed.taken, 768);
}

static void notes_beyond_their_places_wait_in_order_and_none_is_lost(UNUSED void **state)
{
	const struct node hung = { .record.id = "hung" };
	struct party *party;

	for (size_t i = 0; i < 512; i++)
		assert_true(ration_admit_note(new_call(OP_AUDIT_NOTE, "", ""), "hung"));
	party = calls[0].route.party;
	forward_to(new_call(OP_AUDIT_NOTE, "", ""), &hung, false);
	answer(&calls[0]);
	assert_false(ration_admit_note(new_call(OP_AUDIT_NOTE, "", ""), "hung"));
	assert_true(ration_admit_note(new_call(OP_AUDIT_NOTE, "", ""), "well"));
	for (size_t i = 0; i < 2; i++) {
		assert_true(timer_active(&party->soon));
		timer_stop(&party->soon);
		on_soon(&party->soon);
		assert_false(timer_active(&party->soon));
		assert_ptr_equal(last_dispatched, &calls[512 + i]);
		assert_true(ration_admit_note(&calls[512 + i], "hung"));
		answer(&calls[i + 1]);
	}
	assert_int_equal(dispatched, 2);
	assert_int_equal(refused, 0);
}

static void every_way_to_wait_for_another_machine_takes_a_place(UNUSED void **state)
{
	const struct node node = { .record.id = "other" };
	const struct etcd_entry entry = { .name = "paused" };

	flood(OP_SANDBOX_CONNECT, "team", "");
	flood(OP_WHOAMI, "", "");
	refused = 0;
	forward_to(new_call(OP_SANDBOX_CONNECT, "team", ""), &node, false);
	forward_after_sync(new_call(OP_SNAPSHOT_LIST, "team", ""), false);
	forward_for_sign_in(new_call(OP_WHOAMI, "", ""), &node);
	gather_start(new_call(OP_SANDBOX_LIST, "team", ""));
	assert_ok(stored_answer(new_call(OP_SANDBOX_KILL, "team", "paused"), &entry, NULL, &err));
	assert_int_equal(refused, 5);
}

#define CASE(name) cmocka_unit_test_teardown(name, answer_all)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(each_team_leaves_as_many_places_as_it_takes),
		CASE(callers_with_no_key_take_no_place_of_those_with_one),
		CASE(another_nodes_call_has_its_place_there),
		CASE(notes_beyond_their_places_wait_in_order_and_none_is_lost),
		CASE(every_way_to_wait_for_another_machine_takes_a_place),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
