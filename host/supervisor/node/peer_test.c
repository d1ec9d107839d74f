#include "lib/test.h"

#include "lib/control_protocol.h"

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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(nodes_of_earlier_releases_still_understand_this_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
