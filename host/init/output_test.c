#include "lib/test_scratch.h"

#include "console.h"
#include "output.h"

/* A FIFO stands for a terminal. */
static int add_console(const char *name)
{
	int fd;

	assert_int_equal(mkfifo(name, 0600), 0);
	fd = open(name, O_RDONLY | O_NONBLOCK);
	console_add(name);
	return fd;
}

static struct output logged, secret;

static int set_up(void **state)
{
	struct error err;

	return enter_scratch(state) || loop_open(&err) || output_open_log("log", &err) ||
	       output_open(&logged, OUTPUT_LOGGED, &err) ||
	       output_open(&secret, OUTPUT_CONSOLE_ONLY, &err);
}

static int tear_down(void **state)
{
	output_close(&logged);
	output_close(&secret);
	console_close();
	loop_close();
	return leave_scratch(state);
}

static void say(struct output *output, const char *text)
{
	assert_int_equal(fd_write(output->fd, text, strlen(text)), 0);
	loop_turn(0);
	loop_turn(0);
}

static void take_shown(int console, struct buf *shown)
{
	ssize_t len;

	loop_turn(0);
	len = read(console, buf_reserve(shown, 4 * KIB), 4 * KIB);
	shown->len += (size_t)MAX(len, 0);
}

static void expect_shown(int console, const char *text)
{
	AUTO_BUF struct buf shown = { 0 };

	REPEAT_UNTIL(shown.len >= strlen(text), take_shown(console, &shown));
	buf_u8(&shown, 0);
	assert_string_equal(shown.data, text);
}

static void every_console_shows_both_kinds_but_the_log_holds_no_secret(UNUSED void **state)
{
	AUTO_FD int screen = add_console("screen");
	AUTO_FD int serial = add_console("serial");
	AUTO_BUF struct buf log = { 0 };
	struct error err;

	say(&secret, "the key\n");
	say(&logged, "a fault\n");
	expect_shown(screen, "the key\na fault\n");
	expect_shown(serial, "the key\na fault\n");
	assert_int_equal(file_read(AT_FDCWD, "log/" OUTPUT_LOG, MIB, &log, &err), 0);
	assert_string_equal(log.data + strlen("2000-01-01T00:00:00"), "Z a fault\n");
}

static void lines_of_two_programs_do_not_mix(UNUSED void **state)
{
	AUTO_FD int console = add_console("console");

	say(&secret, "first ");
	say(&logged, "other\n");
	say(&secret, "half\n");
	expect_shown(console, "other\nfirst half\n");
}

static void control_characters_never_reach_a_terminal(UNUSED void **state)
{
	AUTO_FD int console = add_console("console");

	say(&logged, "\x1b[2J\rforged\x9b\x7f\n");
	expect_shown(console, "?[2J?forged??\n");
}

static void an_endless_line_is_broken_and_nothing_is_lost(UNUSED void **state)
{
	AUTO_FD int console = add_console("console");
	AUTO_FREE char *line = xasprintf("%0*dend\n", (int)OUTPUT_LINE_MAX, 0);
	AUTO_FREE char *broken = xasprintf("%0*d\nend\n", (int)OUTPUT_LINE_MAX, 0);

	say(&logged, line);
	expect_shown(console, broken);
}

static void a_flood_fills_neither_the_log_nor_a_stalled_consoles_queue(UNUSED void **state)
{
	AUTO_FD int console = add_console("console");
	AUTO_FREE char *line = xasprintf("%0999d\n", 0);
	AUTO_BUF struct buf shown = { 0 };
	struct stat current, old;

	for (size_t sent = 0; sent < 5 * OUTPUT_LOG_MAX; sent += strlen(line))
		say(&logged, line);
	assert_int_equal(stat("log/" OUTPUT_LOG, &current) | stat("log/" OUTPUT_LOG_OLD, &old), 0);
	assert_in_range(current.st_size, 1, OUTPUT_LOG_MAX);
	assert_in_range(old.st_size, OUTPUT_LOG_MAX - 2 * KIB, OUTPUT_LOG_MAX);

	REPEAT_UNTIL(console_idle(), take_shown(console, &shown));
	assert_in_range(shown.len, 1, CONSOLE_BACKLOG_MAX + (size_t)fcntl(console, F_GETPIPE_SZ));
}

static void a_console_that_cannot_be_opened_is_tried_again(UNUSED void **state)
{
	AUTO_FD int console = -1;

	console_add("late");
	say(&logged, "early\n");
	assert_true(console_idle());
	assert_int_equal(mkfifo("late", 0600), 0);
	console = open("late", O_RDONLY | O_NONBLOCK);
	say(&logged, "later\n");
	expect_shown(console, "early\nlater\n");
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(every_console_shows_both_kinds_but_the_log_holds_no_secret),
		TEST(lines_of_two_programs_do_not_mix),
		TEST(control_characters_never_reach_a_terminal),
		TEST(an_endless_line_is_broken_and_nothing_is_lost),
		TEST(a_flood_fills_neither_the_log_nor_a_stalled_consoles_queue),
		TEST(a_console_that_cannot_be_opened_is_tried_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
