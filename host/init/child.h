/*
 * child.h - starting processes as root, and hearing of their ends.
 */
#pragma once

#include <sys/types.h>

#include "lib/run.h"

#define CHILD_FDS_MAX 4

struct child {
	pid_t pid; /* 0 when it is not running */
	void (*ended)(struct child *child, int wait_status); /* may be NULL */
	struct child *next;
};

/* The child leads a session, blocks no signal, and has `fds` (-1: /dev/null) as 0, 1, 2... */
struct launch {
	char *const *argv; /* argv[0] is the program's path */
	int (*call)(struct error *err); /* runs first; alone, if there is no argv */
	int fds[CHILD_FDS_MAX];
	int fd_count;
};

/* What goes wrong after the fork is written to the child's descriptor 2, and it exits with 1. */
int child_start(struct child *child, const struct launch *launch, struct error *err);
/* Takes on a process that was started some other way. */
void child_adopt(struct child *child, pid_t pid);
/* Reaps all that have ended, orphans included. Gives whether any child is left. */
bool child_reap(void);
