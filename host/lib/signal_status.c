/*
 * signal_status.c - signals in words, and back.
 * Runs in: api, redoubt.
 */
#include "lib/signal_status.h"

#include <signal.h>
#include <string.h>

#include "lib/base.h"

static const char *const words[] = {
	[SIGHUP] = "hangup",
	[SIGINT] = "interrupt",
	[SIGQUIT] = "quit",
	[SIGILL] = "illegal instruction",
	[SIGTRAP] = "trace/breakpoint trap",
	[SIGABRT] = "aborted",
	[SIGBUS] = "bus error",
	[SIGFPE] = "floating point exception",
	[SIGKILL] = "killed",
	[SIGUSR1] = "user defined signal 1",
	[SIGSEGV] = "segmentation fault",
	[SIGUSR2] = "user defined signal 2",
	[SIGPIPE] = "broken pipe",
	[SIGALRM] = "alarm clock",
	[SIGTERM] = "terminated",
	[SIGXCPU] = "CPU time limit exceeded",
	[SIGXFSZ] = "file size limit exceeded",
	[SIGSYS] = "bad system call",
};

char *signal_status(uint8_t number)
{
	if (number < ARRAY_LEN(words) && words[number])
		return xasprintf("signal: %s", words[number]);
	return xasprintf("signal: signal %u", number);
}

uint8_t signal_of_status(const char *status)
{
	for (uint8_t number = 1; number < (uint8_t)NSIG; number++) {
		AUTO_FREE char *candidate = signal_status(number);

		if (strcmp(candidate, status) == 0)
			return number;
	}
	return 0;
}
