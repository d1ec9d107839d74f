#include "output.h"

#include "testing.h"

#define FLOOD_LEN 20000000
#define FLOOD "head -c 20000000 /dev/zero"

static bool is_paused(uint32_t pid)
{
	const struct output_source *source = &process_find(pid, "")->output.sources[0];

	return source->fd >= 0 && !watch_active(&source->watch);
}

TEST(a_slow_reader_holds_the_process_back_and_loses_nothing)
{
	AUTO_PEER struct peer peer = peer_start((struct start){ .script = FLOOD "; : > first" });
	uint32_t pid = peer_started(&peer);

	AWAIT(is_paused(pid));
	for (int i = 0; i < 50; i++)
		loop_turn(1);
	LIST_EACH(call, &process_find(pid, "")->output.watchers, struct call, link)
		assert_in_range(call->out.len, 1, FRAME_HEADER_LEN + FRAME_DATA_MAX);
	assert_int_equal(access("first", F_OK), -1);
	assert_int_equal(peer_outcome(&peer).out_len, FLOOD_LEN);
}

TEST(a_process_goes_on_when_its_stalled_reader_leaves)
{
	struct peer peer = peer_start((struct start){ .script = FLOOD " && : > second" });
	uint32_t pid = peer_started(&peer);

	AWAIT(is_paused(pid));
	peer_close(&peer);
	AWAIT(access("second", F_OK) == 0);
}

TEST(output_left_in_the_pipe_at_the_exit_still_arrives)
{
	AUTO_PEER struct peer peer = peer_start((struct start){
		.script = "until [ -e fill ]; do sleep 0.05; done; head -c 60000 /dev/zero; "
			  "head -c 60000 /dev/zero >&2" });
	uint32_t pid = peer_started(&peer);
	struct outcome result;

	LIST_EACH(call, &process_find(pid, "")->output.watchers, struct call, link)
		setsockopt(call->watch.fd, SOL_SOCKET, SO_SNDBUF, &(int){ 1 }, sizeof(int));
	put_file("fill", "");
	AWAIT(process_find(pid, "")->state == PROCESS_EXITED);
	result = peer_outcome(&peer);
	assert_int_equal(result.out_len, 60000);
	assert_int_equal(result.err_len, 60000);
}

TEST(a_terminal_delivers_everything_before_the_exit)
{
	struct outcome result = run_command(
		(struct start){ .script = "head -c 500000 /dev/zero", .flags = START_PTY });

	assert_int_equal(result.out_len, 500000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_slow_reader_holds_the_process_back_and_loses_nothing),
		cmocka_unit_test(a_process_goes_on_when_its_stalled_reader_leaves),
		cmocka_unit_test(output_left_in_the_pipe_at_the_exit_still_arrives),
		cmocka_unit_test(a_terminal_delivers_everything_before_the_exit),
	};

	return cmocka_run_group_tests(tests, guest_open, guest_close);
}
