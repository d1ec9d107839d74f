/*
 * probe.c - the jailed side of warden/visit.h.
 * Runs in: a test build, which is never shipped.
 */
#include "probe.h"

#include <linux/futex.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>

#include "lib/clock.h"
#include "lib/message.h"
#include "warden/visit.h"

#define PATIENCE_MS 60000

static volatile struct door door = { DOOR_WAITING, -1 };

/* Every filter allows futex and the clock. Gives false if the warden does not come. */
static bool wait_while(uint32_t state)
{
	const struct timespec nap = { .tv_nsec = 50000000 };
	const uint64_t due_ms = clock_mono_ms() + PATIENCE_MS;

	while (door.state == state && clock_mono_ms() < due_ms)
		syscall(SYS_futex, &door, FUTEX_WAIT, state, &nap);
	return door.state != state;
}

static void take_orders(int link)
{
	struct order order;

	for (;;) {
		AUTO_FD int handed = -1;
		int status;

		poll(&(struct pollfd){ .fd = link, .events = POLLIN }, 1, PATIENCE_MS);
		if (message_receive(link, &order, sizeof(order), &handed) != sizeof(order))
			return;
		status = attempt_make(order.attempt, &order.targets, handed);
		message_send(link, &status, sizeof(status), NULL, 0, -1);
	}
}

static void receive_visit(void)
{
	sigset_t child_ended, before;
	int pair[2];

	/* A signal would stop a traced process. Once unblocked, this one is ignored. */
	sigemptyset(&child_ended);
	sigaddset(&child_ended, SIGCHLD);
	sigprocmask(SIG_BLOCK, &child_ended, &before);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair) == 0) {
		door.link = pair[1];
		take_orders(pair[0]);
		close(pair[0]);
		close(pair[1]);
	}
	door.link = -1;
	wait_while(DOOR_VISITED);
	sigprocmask(SIG_SETMASK, &before, NULL);
}

void probe_serve(void)
{
	if (wait_while(DOOR_WAITING) && door.state == DOOR_VISITED)
		receive_visit();
}
