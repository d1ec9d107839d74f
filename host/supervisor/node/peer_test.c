#include "node/peer.c" /* NOLINT(bugprone-suspicious-include) */

#include "lib/test.h"

/* If this fails, move the new thing to the end, or else raise CLUSTER_WIRE and these with it. */
static void nodes_of_earlier_releases_still_understand_this_one(UNUSED void **state)
{
	const size_t pinned[][2] = {
		{ CLUSTER_WIRE, 1 },
		{ OP_PEER_RESUME, 107 },
		{ CONTROL_ELSEWHERE, 5 },
		{ offsetof(struct control_request, relay), 88 },
		{ offsetof(struct control_request, create.body_digest), 768 },
		{ offsetof(struct control_request, list.after), 248 },
		{ offsetof(struct control_request, team.revision), 304 },
		{ offsetof(struct control_reply, sandbox.node), 736 },
		{ offsetof(struct control_reply, forked.error), 752 },
		{ offsetof(struct control_reply, team.created_ms), 288 },
		{ offsetof(struct control_reply, status.disk_available_mib), 352 },
		{ offsetof(struct control_reply, greeting.node), 16 },
	};

	for (size_t i = 0; i < ARRAY_LEN(pinned); i++)
		assert_int_equal(pinned[i][0], pinned[i][1]);
}

static size_t heard_len;

static void on_item(UNUSED struct question *question, struct control_reply *reply,
		    struct reader tail, UNUSED int fd)
{
	heard_len += sizeof(*reply) + tail.left;
}

static void an_answer_that_never_ends_is_cut_off(UNUSED void **state)
{
	static const uint8_t tail[CONTROL_TAIL_MAX];
	struct question question = { on_item, .request.serial = 1 };
	struct control_reply item = { .kind = CONTROL_ITEM, .serial = 1 };
	struct peer *peer = peer_of("node");

	list_append(&peer->sent, &question.link);
	while (take_reply(peer, &item, reader_of(tail, sizeof(tail)), -1) == 0)
		assert_in_range(heard_len, 0, 64 * MIB);
	assert_in_range(heard_len, 63 * MIB, 64 * MIB);
	assert_string_equal(peer->failure.text, "its answer is over 64 MiB");
	list_remove(&question.link);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(nodes_of_earlier_releases_still_understand_this_one),
		cmocka_unit_test(an_answer_that_never_ends_is_cut_off),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
