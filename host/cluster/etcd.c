/*
 * etcd.c - leases, transactions and membership.
 * Runs in: cluster.
 */
#include "etcd.h"

#include "gateway.h"

static _Atomic uint64_t newest;

uint64_t etcd_newest(void)
{
	return newest;
}

/* The lease has one id for good, so a restart of this program goes unnoticed. */
int etcd_beat(UNUSED struct reader request, UNUSED struct buf *answer, struct error *err)
{
	AUTO_JSON json_t *granted = NULL;
	AUTO_JSON json_t *renewed = gateway_call(
		"lease/keepalive", json_pack("{so}", "ID", gateway_number(setup.lease)), true, err);

	if (!renewed)
		return -1;
	if (gateway_read_number(json_object_get(renewed, "result"), "TTL"))
		return 0;
	granted = gateway_call("lease/grant",
			       json_pack("{so so}", "ID", gateway_number(setup.lease), "TTL",
					 gateway_number(setup.lease_s)),
			       true, err);
	return granted ? 0 : -1;
}

int etcd_head(UNUSED struct reader request, struct buf *answer, struct error *err)
{
	AUTO_JSON json_t *reply = gateway_call(
		"kv/range", json_pack("{so}", "key", gateway_key(CLUSTER_HEAD_KEY)), true, err);
	const uint64_t revision = gateway_read_number(
		json_array_get(json_object_get(reply, "kvs"), 0), "mod_revision");

	if (!reply)
		return -1;
	newest = revision;
	buf_u64(answer, revision);
	return 0;
}

static json_t *guard_of(const struct step *step)
{
	return json_pack("{so ss ss so}", "key", gateway_key(step->key), "target", "MOD", "result",
			 step->type == STEP_GUARD ? "EQUAL" : "GREATER", "mod_revision",
			 gateway_number(step->revision));
}

static json_t *change_of(const struct step *step)
{
	if (step->type == STEP_DELETE)
		return json_pack("{s{so}}", "request_delete_range", "key", gateway_key(step->key));
	return json_pack("{s{so so so}}", "request_put", "key", gateway_key(step->key), "value",
			 gateway_bytes(step->value), "lease",
			 gateway_number(step->type == STEP_PUT_LEASED ? setup.lease : 0));
}

int etcd_commit(struct reader request, struct buf *answer, struct error *err)
{
	const struct step head = { STEP_PUT, .key = CLUSTER_HEAD_KEY };
	json_t *guards = json_array(), *changes = json_pack("[o]", change_of(&head));
	AUTO_JSON json_t *whole = json_pack("{so so}", "compare", guards, "success", changes);
	AUTO_JSON json_t *reply = NULL;
	struct step step;

	while (step_next(&request, &step))
		if (step.type == STEP_GUARD || step.type == STEP_REQUIRE)
			json_array_append_new(guards, guard_of(&step));
		else
			json_array_append_new(changes, change_of(&step));
	if (request.bad)
		return fail(err, ERR_INTERNAL, "a commit is malformed");
	reply = gateway_call("kv/txn", json_incref(whole), false, err);
	if (!reply)
		return -1;
	if (!json_is_true(json_object_get(reply, "succeeded")))
		return fail(err, ERR_CONFLICT,
			    "another node changed it at the same time: try again");
	buf_u64(answer, gateway_read_revision(reply));
	return 0;
}

static json_t *ask_of_members(uint8_t op, uint64_t id, const char *url, struct error *err)
{
	if (op == MEMBER_LIST)
		return gateway_call("cluster/member/list", json_pack("{sb}", "linearizable", true),
				    true, err);
	if (op == MEMBER_ADD_LEARNER)
		return gateway_call("cluster/member/add",
				    json_pack("{s[s] sb}", "peerURLs", url, "isLearner", true),
				    false, err);
	return gateway_call(op == MEMBER_PROMOTE ? "cluster/member/promote"
						 : "cluster/member/remove",
			    json_pack("{so}", "ID", gateway_number(id)), false, err);
}

int etcd_members(struct reader request, struct buf *answer, struct error *err)
{
	const uint8_t op = reader_u8(&request);
	const uint64_t id = reader_u64(&request);
	AUTO_JSON json_t *reply = ask_of_members(op, id, reader_text(&request), err);
	const json_t *members = json_object_get(reply, "members");

	for (size_t i = 0; i < json_array_size(members); i++) {
		const json_t *member = json_array_get(members, i);
		const char *url =
			json_string_value(json_array_get(json_object_get(member, "peerURLs"), 0));

		buf_u64(answer, gateway_read_number(member, "ID"));
		buf_text(answer, url ? url : "");
		buf_u8(answer, json_is_true(json_object_get(member, "isLearner")));
	}
	return reply ? 0 : -1;
}
