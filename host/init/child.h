/*
 * child.h - starting processes as root, and hearing of their ends.
 */
#pragma once

#include <sys/types.h>

#include "lib/error.h"

#define CHILD_FDS_MAX 4

/* For the argv of exec, which promises not to write to it but cannot say so in C. */
#define ARG(text) ((char *)(uintptr_t)(text))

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

/* Runs a program to its end. If it fails, the error is what it wrote to standard error. Blocks. */
int child_run(char *const *argv, struct error *err);
/* Gives an allocated phrase, such as "exited with status 1". */
char *child_describe(int wait_status);
