/*
 * menu.c - the console's menu. Where there is data to protect, each choice takes the recovery key.
 * Runs in: steward. Trusts: nobody at the terminal.
 */
#include "menu.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <termios.h>
#include <time.h>

#include "asking.h"
#include "editing.h"
#include "install.h"
#include "installed.h"
#include "keeping.h"
#include "lib/file.h"
#include "lib/run.h"
#include "machine.h"
#include "note.h"
#include "screen.h"

#define REFUSAL_DELAY_S 2

static const int job_signals[] = { SIGINT, SIGQUIT, SIGTSTP, SIGTTOU, SIGPIPE };

static void set_job_signals(void (*action)(int))
{
	for (size_t i = 0; i < ARRAY_LEN(job_signals); i++)
		signal(job_signals[i], action);
}

static const char *terminal_name(void)
{
	const char *path = ttyname(STDIN_FILENO);

	return path ? path : "a console";
}

static int install(struct error *err)
{
	AUTO_FD int lock = machine_lock(false, err);

	return lock < 0 ? -1 : install_interactive(err);
}

static int set_clock(struct error *err)
{
	char answer[ASKING_LINE_SIZE], again[32];
	const time_t before = time(NULL);
	struct tm typed = { 0 }, checked;
	const char *rest;

	if (!asking_line("The time in UTC, as 2030-01-31 14:05:", false, answer) || !*answer)
		return 0;
	rest = strptime(answer, "%Y-%m-%d %H:%M", &typed);
	rest = rest && *rest == ':' ? strptime(rest, ":%S", &typed) : rest;
	checked = typed;
	if (!rest || *rest || timegm(&checked) < 0 || checked.tm_mday != typed.tm_mday)
		return fail(err, ERR_INVALID, "that is not a date and a time in that form");
	if (machine_set_clock((uint64_t)timegm(&checked), err) < 0)
		return -1;
	strftime(again, sizeof(again), "%FT%TZ", gmtime(&before));
	return note_add("clock.set", err, "at %s, from %s", terminal_name(), again);
}

static int rescue(struct error *err)
{
	struct termios mode;
	pid_t shell;

	if (tcgetattr(STDIN_FILENO, &mode) < 0)
		return fail_errno(err, "read the terminal");
	if (note_add("rescue.opened", err, "a root shell on %s", terminal_name()) < 0)
		return -1;
	note_await_taken();
	printf("This is a root shell. To end it: exit\n");
	fflush(stdout);
	shell = fork();
	if (shell == 0) {
		set_job_signals(SIG_DFL);
		execl("/bin/sh", "sh", NULL);
		_exit(1);
	}
	if (shell < 0 || waitpid(shell, NULL, 0) < 0)
		return fail_errno(err, "run the shell");
	tcsetpgrp(STDIN_FILENO, getpgrp());
	tcsetattr(STDIN_FILENO, TCSANOW, &mode);
	return note_add("rescue.closed", err, "on %s", terminal_name());
}

static int reset(struct error *err)
{
	AUTO_FD int lock = -1;
	char answer[ASKING_LINE_SIZE];

	printf("This destroys every sandbox, template, volume, key, setting and audit record.\n");
	if (!asking_line("To go on, type ERASE:", false, answer) ||
	    strcasecmp(answer, "erase") != 0)
		return 0;
	lock = machine_lock(false, err);
	if (lock < 0)
		return -1;
	if (installed_reset(terminal_name(), err) < 0) {
		if (!restart_is_owed())
			return -1;
		printf("It may yet take effect: %s.\n", err->text);
		fflush(stdout);
	}
	machine_restart();
}

static int restart(UNUSED struct error *err)
{
	machine_restart();
}

enum { ON_LIVE = 1, ON_INSTALLED = 2, ON_BOTH = 3 };

static const struct item {
	const char *word, *summary;
	int (*carry_out)(struct error *err);
	unsigned where;
	bool needs_data;
} choices[] = {
	{ "install", "put Redoubt on a disk", install, ON_LIVE, false },
	{ "settings", "change the network, or another setting", editing_run, ON_BOTH, true },
	{ "clock", "set the clock", set_clock, ON_BOTH, true },
	{ "rescue", "open a root shell", rescue, ON_BOTH, true },
	{ "reset", "destroy all data", reset, ON_INSTALLED, true },
	{ "restart", "shut down in order, and start again", restart, ON_BOTH, false },
};

static bool is_offered(const struct item *choice, bool has_data)
{
	return choice->where & (layout_is_installed() ? ON_INSTALLED : ON_LIVE) &&
	       (has_data || !choice->needs_data);
}

static int admit(const struct item *choice, const struct machine_facts *facts, struct error *err)
{
	AUTO_FREE char *purpose = xasprintf("\"%s\" on %s", choice->word, terminal_name());
	char typed[ASKING_LINE_SIZE];

	if (!facts->persistent && choice->carry_out != rescue)
		return 0;
	if (!asking_line("The recovery key:", true, typed))
		return fail(err, ERR_DEADLINE, "no key was typed");
	if (keeping_check(typed, purpose, err) == 0)
		return 0;
	sleep(REFUSAL_DELAY_S);
	return -1;
}

static int offer(struct error *err)
{
	struct machine_facts facts;
	const bool has_data = facts_read(&facts, err) == 0;
	const struct item *const end = choices + ARRAY_LEN(choices);
	char answer[ASKING_LINE_SIZE];

	for (const struct item *choice = choices; choice < end; choice++)
		if (is_offered(choice, has_data))
			printf("  %-9s %s\n", choice->word, choice->summary);
	if (!asking_line("Type one of these words, or Enter to go back:", false, answer) ||
	    !*answer)
		return 0;
	for (const struct item *choice = choices; choice < end; choice++)
		if (is_offered(choice, has_data) && strcasecmp(answer, choice->word) == 0)
			return admit(choice, &facts, err) < 0 ? -1 : choice->carry_out(err);
	return fail(err, ERR_INVALID, "that is none of them");
}

void menu_serve(void)
{
	static char output[8 * KIB];
	struct error err;

	set_job_signals(SIG_IGN);
	setvbuf(stdout, output, _IOFBF, sizeof(output)); /* a panel goes out in one write */
	for (;;) {
		screen_show_until_enter();
		if (offer(&err) < 0) {
			error_sanitize(&err);
			printf("That was not done: %s.\n", err.text);
		}
	}
}
