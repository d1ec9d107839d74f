/*
 * launch.h - starts a process as the leader of a new session.
 *
 * The child borrows our memory until it executes its program, as after vfork(), so no page table
 * is copied. Unlike after vfork(), we do not wait for it: it may queue for a CPU behind a
 * thousand others, or for a directory that never answers.
 */
#pragma once

#include <sys/ioctl.h>

#include "command.h"

/* Our ends of a process's standard streams, non-blocking; -1 where there is none. */
struct launch_ends {
	int input;
	int output[2]; /* stdout and stderr, or the terminal and -1 */
};

struct launch {
	struct command command;
	pid_t pid;
	int done_fd; /* hangs up once the child has left our memory */

	int stdio[3];
	bool terminal, keep_credentials;
	int failed_step, failed_errno; /* written by the child */
	_Alignas(16) char stack[2 * KIB];
};

/* Processes started from now on are born in this cgroup. */
void launch_confine(int cgroup_fd);

/* With a `window`, the process gets a terminal; otherwise pipes, and stdin only if it is wanted. */
struct launch *launch_start(const struct command_request *request, const struct winsize *window,
			    bool want_stdin, struct launch_ends *ends, struct error *err);
/* Only after `done_fd` has hung up or the child has been reaped: did the program start? */
int launch_result(const struct launch *launch, struct error *err);
/* Likewise. */
void launch_free(struct launch *launch);
