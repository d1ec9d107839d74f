/*
 * visit.h - how the warden, which is root, has a test build try things in its jail.
 *
 * The real launcher starts the test build, whose probe then waits on a futex. Most attempts are
 * fatal, so each is made by a fork of it. The warden lends it the means: it traces the probe with
 * seccomp suspended, and raises its limits on processes and descriptors. A fork is not traced, so
 * it has the program's filter in full, with its uid, namespaces, cgroup and descriptors.
 * Afterwards the program runs as usual.
 */
#pragma once

#include "attempts.h"

/* The futex. The warden finds it, and the process, by DOOR_WAITING in /proc/PID/syscall. */
struct door {
	uint32_t state; /* the warden writes this */
	int32_t link; /* the probe writes this: its descriptor of a socket for orders, or -1 */
};

enum { DOOR_WAITING = 0x6a61696c, DOOR_VISITED, DOOR_DISMISSED };

/* It may bring a descriptor. The answer is a wait status. */
struct order {
	uint32_t attempt;
	struct targets targets;
};

struct visit {
	pid_t pid;
	int link;
};

/* Waits for a probe. */
int visit_find(struct visit *visit, struct error *err);
int visit_begin(struct visit *visit, struct error *err);
/* Gives the attempt's wait status. */
int visit_order(const struct visit *visit, const struct order *order, int fd, struct error *err);
/* Gives back what was lent, and lets every waiting probe's program run. */
void visit_end(struct visit *visit);
