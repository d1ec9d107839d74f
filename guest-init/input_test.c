#include "input.h"

#include <signal.h>

#include "testing.h"

static struct peer feed(uint32_t pid, enum frame_type type, const char *text)
{
	struct peer peer = peer_begin_process(FRAME_INPUT, pid, "");

	peer_end(&peer);
	peer_send(&peer, type, text, strlen(text));
	peer_send(&peer, FRAME_END, NULL, 0);
	return peer;
}

static struct peer close_stdin(uint32_t pid)
{
	struct peer peer = peer_begin_process(FRAME_CLOSE_STDIN, pid, "");

	peer_end(&peer);
	return peer;
}

static void assert_ok(struct peer peer)
{
	peer_expect(&peer, FRAME_OK);
	peer_close(&peer);
}

static void assert_refused(struct peer peer, const char *part)
{
	peer_expect_error(&peer, ERR_INTERNAL, part);
	peer_close(&peer);
}

TEST(without_stdin_a_reader_sees_its_end_and_input_is_refused)
{
	AUTO_PEER struct peer peer =
		peer_start((struct start){ .script = "cat; echo end; sleep 600" });
	uint32_t pid = peer_started(&peer);

	peer_expect(&peer, FRAME_STDOUT);
	assert_refused(feed(pid, FRAME_STDIN, "x"), "not enabled");
	send_signal(pid, SIGKILL);
}

TEST(stdin_arrives_in_order_until_it_is_closed)
{
	AUTO_PEER struct peer peer =
		peer_start((struct start){ .argv = LIST("cat"), .flags = START_STDIN });
	uint32_t pid = peer_started(&peer);
	struct outcome result;

	assert_ok(feed(pid, FRAME_STDIN, "one "));
	assert_refused(feed(pid, FRAME_PTY, "lost"), "no PTY");
	assert_ok(feed(pid, FRAME_STDIN, "two"));
	assert_ok(close_stdin(pid));
	result = peer_outcome(&peer);
	assert_string_equal(result.out, "one two");
}

TEST(a_terminal_takes_keys_but_not_stdin)
{
	AUTO_PEER struct peer peer =
		peer_start((struct start){ .argv = LIST("sleep", "600"), .flags = START_PTY });
	uint32_t pid = peer_started(&peer);

	assert_refused(feed(pid, FRAME_STDIN, "x"), "has a terminal");
	assert_refused(close_stdin(pid), "Ctrl-D");
	assert_ok(feed(pid, FRAME_PTY, "\003"));
	assert_int_equal(peer_outcome(&peer).signal, SIGINT);
}

/* Queues 4 MiB, and sends until the guest holds the call. */
static struct peer flood(uint32_t pid)
{
	static const uint8_t block[FRAME_DATA_MAX];
	struct peer peer = peer_begin_process(FRAME_INPUT, pid, "");
	struct input *input = &process_find(pid, "")->input;

	peer_end(&peer);
	for (int i = 0; i < 64; i++)
		frame_add(&peer.out, FRAME_STDIN, block, sizeof(block));
	frame_add(&peer.out, FRAME_END, NULL, 0);
	AWAIT(!peer_push(&peer) && !list_empty(&input->feeders) &&
	      LIST_FIRST(&input->feeders, struct call, link)->held);
	assert_in_range(input->waiting.len, 1, FRAME_DATA_MAX);
	return peer;
}

TEST(a_process_that_does_not_read_holds_its_writer_back)
{
	AUTO_PEER struct peer peer = peer_start((struct start){
		.script = "until [ -e read ]; do sleep 0.05; done; wc -c", .flags = START_STDIN });
	uint32_t pid = peer_started(&peer);
	struct peer writer = flood(pid);
	struct outcome result;

	put_file("read", "");
	AWAIT(peer_push(&writer));
	assert_ok(writer);
	assert_ok(close_stdin(pid));
	result = peer_outcome(&peer);
	assert_string_equal(result.out, "4194304\n");
}

TEST(a_held_writer_is_refused_when_the_process_ends)
{
	AUTO_PEER struct peer peer =
		peer_start((struct start){ .argv = LIST("sleep", "600"), .flags = START_STDIN });
	uint32_t pid = peer_started(&peer);
	AUTO_PEER struct peer writer = flood(pid);

	send_signal(pid, SIGKILL);
	peer_expect(&writer, FRAME_ERROR);
	AWAIT(peer_push(&writer));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(without_stdin_a_reader_sees_its_end_and_input_is_refused),
		cmocka_unit_test(stdin_arrives_in_order_until_it_is_closed),
		cmocka_unit_test(a_terminal_takes_keys_but_not_stdin),
		cmocka_unit_test(a_process_that_does_not_read_holds_its_writer_back),
		cmocka_unit_test(a_held_writer_is_refused_when_the_process_ends),
	};

	return cmocka_run_group_tests(tests, guest_open, guest_close);
}
