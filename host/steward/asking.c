/*
 * asking.c - whole lines from terminals, which do the editing.
 * Runs in: steward.
 */
#include "asking.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <termios.h>

#include "lib/conf.h"
#include "lib/consoles.h"
#include "lib/file.h"

#define PATIENCE_MS 300000
#define PASTING_MS 100
#define REMINDER_MS 60000
#define CONSOLES_MAX 8

static struct pollfd consoles[CONSOLES_MAX];
static size_t console_count;

static bool set_echo(int fd, bool is_on)
{
	struct termios mode;

	if (tcgetattr(fd, &mode) < 0)
		return false;
	mode.c_cflag |= CLOCAL | CREAD;
	mode.c_lflag = (mode.c_lflag & ~(tcflag_t)ECHO) | ICANON | ECHONL | (is_on ? ECHO : 0);
	return tcsetattr(fd, TCSANOW, &mode) == 0;
}

static bool read_line(int fd, char answer[ASKING_LINE_SIZE])
{
	char line[4097] = ""; /* as long as a terminal's */

	return read(fd, line, sizeof(line) - 1) > 0 &&
	       text_copy(answer, ASKING_LINE_SIZE, conf_trim(line));
}

static bool ask(const char *question, char answer[ASKING_LINE_SIZE])
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };

	printf("%s ", question);
	fflush(stdout);
	return poll(&input, 1, PATIENCE_MS) == 1 && read_line(STDIN_FILENO, answer);
}

bool asking_line(const char *question, bool is_secret, char answer[ASKING_LINE_SIZE])
{
	bool has_answer;

	set_echo(STDIN_FILENO, !is_secret);
	usleep(PASTING_MS * 1000);
	tcflush(STDIN_FILENO, TCIFLUSH); /* such as the LF of a terminal that sends CR LF */
	has_answer = ask(question, answer);
	set_echo(STDIN_FILENO, true);
	return has_answer;
}

bool asking_next_line(const char *question, char answer[ASKING_LINE_SIZE])
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };

	while (poll(&input, 1, PASTING_MS) == 1) {
		if (!read_line(STDIN_FILENO, answer))
			return false;
		if (*answer)
			return true;
	}
	return ask(question, answer);
}

static void add_console(const char *path)
{
	AUTO_FD int fd = open(path, O_RDWR | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (fd >= 0 && console_count < CONSOLES_MAX && set_echo(fd, false))
		consoles[console_count++] = (struct pollfd){ take_fd(&fd), POLLIN, 0 };
}

static bool take_answer(char answer[ASKING_LINE_SIZE])
{
	for (struct pollfd *console = consoles; console < consoles + console_count; console++) {
		if (console->revents & (POLLHUP | POLLERR))
			drop_fd(&console->fd);
		else if (console->revents && read_line(console->fd, answer) && *answer)
			return true;
	}
	return false;
}

int asking_any_console(const char *question, char answer[ASKING_LINE_SIZE], struct error *err)
{
	consoles_each(add_console);
	if (!console_count)
		return fail(err, ERR_UNAVAILABLE, "there is no console to ask");
	do {
		printf("%s\n", question);
		fflush(stdout);
	} while (poll(consoles, console_count, REMINDER_MS) <= 0 || !take_answer(answer));
	while (console_count) {
		set_echo(consoles[--console_count].fd, true);
		drop_fd(&consoles[console_count].fd);
	}
	return 0;
}
