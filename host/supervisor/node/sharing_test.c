#include "node/news_testing.h"

#include "call.h"
#include "node/sharing.h"

static void on_call(struct call *call)
{
	sharing_answer_pause(call, &(struct sandbox){ .state = SB_PAUSED, .is_forfeit = true });
}

TEST(a_pause_of_a_sandbox_that_was_reported_lost_meanwhile_is_not_acknowledged)
{
	struct control_request request = { .op = OP_SANDBOX_PAUSE };
	struct control_reply reply;
	int gate[2], peer[2];

	assert_ok(loop_open(&err));
	assert_ok(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, gate));
	assert_ok(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, peer));
	assert_ok(call_setup(gate[0], on_call, &err));
	call_add_peer(peer[0], &(struct control_reply){ 0 });
	assert_ok(recv(peer[1], &reply, sizeof(reply), 0)); /* its greeting */
	assert_ok(send(peer[1], &request, sizeof(request), 0));
	loop_turn(1000);
	assert_ok(recv(peer[1], &reply, sizeof(reply), MSG_DONTWAIT));
	assert_int_equal(reply.error.kind, ERR_NOT_FOUND);
	assert_non_null(strstr(reply.error.text, "reported lost"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		NODE_TEST(
			a_pause_of_a_sandbox_that_was_reported_lost_meanwhile_is_not_acknowledged),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
