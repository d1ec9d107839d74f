/*
 * main.c - a guest program that misbehaves towards its host, for the tests in qa/hostile.
 * Runs in: a sandbox of the rig, as root, and refuses to anywhere else.
 */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "rogue.h"

#define LIFETIME_S 300

_Noreturn void rogue_fail(const char *what)
{
	perror(what);
	exit(1);
}

bool rogue_is_interrupted(void)
{
	return poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, 0) != 0;
}

static bool is_in_sandbox(void)
{
	struct utsname system;

	return uname(&system) == 0 && strstr(system.release, "-redoubt") &&
	       access("/dev/pmem0", F_OK) == 0;
}

int main(int argc, char **argv)
{
	if (!is_in_sandbox()) {
		fputs("this program runs only in a sandbox\n", stderr);
		return 2;
	}
	alarm(LIFETIME_S);
	signal(SIGPIPE, SIG_IGN);
	setvbuf(stdout, NULL, _IOLBF, 0);
	if (argc == 2 && strcmp(argv[1], "physical") == 0)
		return physical_serve();
	if (argc == 2 && strcmp(argv[1], "dial") == 0)
		return dialler_flood();
	if (argc == 3 && strcmp(argv[1], "calls") == 0)
		return impostor_answer_calls(argv[2]);
	if (argc == 3 && strcmp(argv[1], "control") == 0)
		return impostor_send_control(argv[2]);
	fputs("usage: guest-rogue physical | dial | calls FOLDER | control FILE\n", stderr);
	return 2;
}
