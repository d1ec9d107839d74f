#include "journal.h"

#include "testing.h"

/* The lines, each ending in '!' if it is an error, with a NUL after them. */
static struct buf read_journal(void)
{
	AUTO_PEER struct peer peer = peer_begin(FRAME_LOGS);
	struct buf lines = { 0 };
	struct frame frame;

	peer_end(&peer);
	while ((frame = peer_next(&peer)).type == FRAME_LOG) {
		bool is_error;

		assert_in_range(reader_u64(&frame.payload), 1, clock_wall_ms());
		is_error = reader_u8(&frame.payload);
		buf_printf(&lines, "%s%s\n", reader_text(&frame.payload), is_error ? "!" : "");
	}
	assert_int_equal(frame.type, FRAME_END);
	buf_u8(&lines, 0);
	return lines;
}

TEST(commands_are_recorded_without_their_text)
{
	AUTO_BUF struct buf lines = { 0 };

	run_command((struct start){ .script = "exit 3 # private", .env = LIST("KEY=private") });
	run_command((struct start){ .script = "kill -9 $$" });
	lines = read_journal();
	assert_contains((const char *)lines.data, "started: /bin/sh");
	assert_contains((const char *)lines.data, "exited with status 3\n");
	assert_contains((const char *)lines.data, "ended by signal 9!\n");
	assert_null(strstr((const char *)lines.data, "private"));
}

TEST(the_oldest_lines_make_room)
{
	AUTO_BUF struct buf lines = { 0 };

	for (int i = 0; i < 20000; i++)
		journal_add(false, "line %d", i);
	lines = read_journal();
	assert_in_range(lines.len, KIB, JOURNAL_MAX);
	assert_contains((const char *)lines.data, "line 19998\nline 19999\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(commands_are_recorded_without_their_text),
		cmocka_unit_test(the_oldest_lines_make_room),
	};

	return cmocka_run_group_tests(tests, guest_open, guest_close);
}
