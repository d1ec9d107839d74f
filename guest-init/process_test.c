#include "process.h"

#include <signal.h>

#include "testing.h"

/* Waits for a script to write a pid and a newline to a file. */
static pid_t pid_in(const char *path)
{
	AUTO_BUF struct buf text = { 0 };
	struct error err;

	AWAIT(file_read(AT_FDCWD, path, KIB, &text, &err) == 0 && text.len > 0);
	return (pid_t)strtol((const char *)text.data, NULL, 10);
}

static bool is_gone(pid_t pid)
{
	return kill(pid, 0) < 0;
}

TEST(output_and_status_are_exact)
{
	struct outcome result =
		run_command((struct start){ .script = "printf 'a\\377'; printf b >&2; exit 201" });

	assert_string_equal(result.out, "a\377");
	assert_string_equal(result.err, "b");
	assert_int_equal(result.code, 201);
	assert_int_equal(result.signal, 0);
}

TEST(a_process_starts_with_no_blocked_signal_and_no_stray_descriptor)
{
	struct outcome result =
		run_command((struct start){ .argv = LIST("grep", "SigBlk", "/proc/self/status") });

	assert_string_equal(result.out, "SigBlk:\t0000000000000000\n");
	result = run_command((struct start){ .script = "ls -l /proc/$$/fd/" });
	assert_null(strstr(result.out, "socket:"));
	assert_null(strstr(result.out, "anon_inode:"));
}

TEST(a_child_that_keeps_the_pipes_neither_delays_the_exit_nor_dies)
{
	struct outcome result = run_command((struct start){
		.script = "(until [ -e go ]; do sleep 0.05; done; head -c 300000 /dev/zero && "
			  "echo wrote > after) & echo started" });

	assert_string_equal(result.out, "started\n");
	assert_int_equal(result.code, 0);
	put_file("go", "");
	AWAIT(file_is("after", "wrote\n"));
}

TEST(orphans_are_reaped_and_their_status_is_not_the_commands)
{
	struct outcome result =
		run_command((struct start){ .script = "(sleep 0.1 & echo $! > orphan); exit 4" });
	pid_t orphan = pid_in("orphan");

	assert_int_equal(result.code, 4);
	AWAIT(is_gone(orphan));
}

TEST(a_kill_ends_the_session_but_spares_a_daemon)
{
	AUTO_PEER struct peer peer = peer_start((struct start){
		.script = "sleep 600 & echo $! > member; "
			  "timeout 600 sh -c 'echo $$ > other-group; exec sleep 600' & "
			  "setsid sh -c 'echo $$ > daemon; exec sleep 600' & wait" });
	uint32_t pid = peer_started(&peer);
	pid_t member = pid_in("member"), other = pid_in("other-group"), daemon = pid_in("daemon");

	send_signal(pid, SIGKILL);
	assert_int_equal(peer_outcome(&peer).signal, SIGKILL);
	AWAIT(is_gone(member) && is_gone(other));
	assert_int_equal(kill(daemon, SIGKILL), 0);
}

TEST(what_an_exited_command_left_behind_can_be_killed)
{
	AUTO_PEER struct peer peer = peer_start(
		(struct start){ .script = "sleep 600 > /dev/null 2>&1 & echo $! > left" });
	AUTO_PEER struct peer again = { .fd = -1 };
	uint32_t pid = peer_started(&peer);
	pid_t left = pid_in("left");

	peer_outcome(&peer);
	send_signal(pid, SIGKILL);
	AWAIT(is_gone(left));
	again = peer_signal(pid, SIGKILL);
	peer_expect_error(&again, ERR_NOT_FOUND, "not found");
}

TEST(other_signals_reach_the_process_alone)
{
	AUTO_PEER struct peer peer = peer_start((struct start){
		.script = "trap 'exit 7' TERM; sleep 600 & echo $! > spared; wait" });
	uint32_t pid = peer_started(&peer);
	pid_t spared = pid_in("spared");

	send_signal(pid, SIGTERM);
	assert_int_equal(peer_outcome(&peer).code, 7);
	assert_int_equal(kill(spared, SIGKILL), 0);
}

TEST(only_commands_can_be_signalled)
{
	AUTO_PEER struct peer own = peer_signal((uint32_t)getpid(), SIGKILL);
	AUTO_PEER struct peer untagged = peer_signal(0, SIGKILL);

	peer_expect_error(&own, ERR_NOT_FOUND, "not found");
	peer_expect_error(&untagged, ERR_NOT_FOUND, "not found");
}

TEST(the_deadline_kills_whether_or_not_anyone_watches)
{
	const struct start start = { .script = "sleep 600", .timeout_ms = 500 };
	AUTO_PEER struct peer watched = peer_start(start);
	struct peer unwatched = peer_start(start);
	pid_t first = (pid_t)peer_started(&watched), second = (pid_t)peer_started(&unwatched);

	peer_close(&unwatched);
	peer_expect_error(&watched, ERR_DEADLINE, "deadline");
	AWAIT(is_gone(first) && is_gone(second));
}

static bool is_listed(uint32_t pid, const char *tag)
{
	AUTO_PEER struct peer peer = peer_begin(FRAME_PROCESSES);
	struct frame frame;

	peer_end(&peer);
	while ((frame = peer_next(&peer)).type == FRAME_PROCESS) {
		if (reader_u32(&frame.payload) != pid)
			continue;
		assert_string_equal(reader_text(&frame.payload), tag);
		assert_string_equal(reader_text(&frame.payload), "");
		assert_int_equal(reader_list(&frame.payload).count, 3);
		assert_int_equal(reader_list(&frame.payload).count, 0);
		return true;
	}
	assert_int_equal(frame.type, FRAME_END);
	return false;
}

TEST(a_command_survives_its_stream_and_can_be_attached_again)
{
	struct peer first = peer_start((struct start){
		.script = "echo early; until [ -e on ]; do sleep 0.05; done; echo late; exit 3",
		.tag = "job" });
	AUTO_PEER struct peer by_tag = peer_begin_process(FRAME_ATTACH, 0, "job");
	uint32_t pid = peer_started(&first);
	AUTO_PEER struct peer afterwards = peer_begin_process(FRAME_ATTACH, pid, "");
	struct outcome result;

	peer_expect(&first, FRAME_STDOUT);
	peer_close(&first);
	assert_true(is_listed(pid, "job"));
	peer_end(&by_tag);
	assert_int_equal(peer_started(&by_tag), pid);
	put_file("on", "");
	result = peer_outcome(&by_tag);
	assert_string_equal(result.out, "late\n");

	assert_false(is_listed(pid, "job"));
	peer_end(&afterwards);
	assert_int_equal(peer_started(&afterwards), pid);
	assert_int_equal(peer_outcome(&afterwards).code, 3);
}

TEST(a_terminal_has_its_size_and_can_be_resized)
{
	AUTO_PEER struct peer peer = peer_start(
		(struct start){ .script = "stty size < /dev/tty; echo $$ > sized; "
					  "until [ -e resized ]; do sleep 0.05; done; stty size",
				.flags = START_PTY });
	AUTO_PEER struct peer resize = peer_begin_process(FRAME_RESIZE, peer_started(&peer), "");
	struct outcome result;

	pid_in("sized");
	buf_u16(&resize.out, 132);
	buf_u16(&resize.out, 50);
	peer_end(&resize);
	peer_expect(&resize, FRAME_OK);
	put_file("resized", "");
	result = peer_outcome(&peer);
	assert_string_equal(result.out, "24 80\r\n50 132\r\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(output_and_status_are_exact),
		cmocka_unit_test(a_process_starts_with_no_blocked_signal_and_no_stray_descriptor),
		cmocka_unit_test(a_child_that_keeps_the_pipes_neither_delays_the_exit_nor_dies),
		cmocka_unit_test(orphans_are_reaped_and_their_status_is_not_the_commands),
		cmocka_unit_test(a_kill_ends_the_session_but_spares_a_daemon),
		cmocka_unit_test(what_an_exited_command_left_behind_can_be_killed),
		cmocka_unit_test(other_signals_reach_the_process_alone),
		cmocka_unit_test(only_commands_can_be_signalled),
		cmocka_unit_test(the_deadline_kills_whether_or_not_anyone_watches),
		cmocka_unit_test(a_command_survives_its_stream_and_can_be_attached_again),
		cmocka_unit_test(a_terminal_has_its_size_and_can_be_resized),
	};

	return cmocka_run_group_tests(tests, guest_open, guest_close);
}
