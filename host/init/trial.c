/*
 * trial.c - init's part of an update: it gives up on a system whose supervisor cannot.
 */
#include "trial.h"

#include <signal.h>

#include "child.h"
#include "lib/log.h"
#include "lib/loop.h"
#include "lib/steward_protocol.h"

#define TRIAL_MS (15 * 60000UL)
#define STEWARD_MS 60000

static struct child steward;
static struct timer deadline, last_resort;
static int report_fd = -1;

/* The loader has counted this system's one try, so a restart is enough if steward is broken too. */
static void on_last_resort(UNUSED struct timer *timer)
{
	struct machine_facts facts;
	struct error unknown;

	if (access(TRIAL_FILE, F_OK) == 0 ||
	    (getenv("redoubt_counted") && facts_read(&facts, &unknown) < 0))
		kill(1, SIGTERM);
}

void trial_fail(const char *cause)
{
	const struct launch launch = {
		.argv = (char *const[]){ ARG(STEWARD_PATH), ARG("abandon"), ARG(cause), NULL },
		.fds = { -1, -1, report_fd },
		.fd_count = 3,
	};
	struct error err;

	if (!steward.pid && child_start(&steward, &launch, &err) < 0)
		log_line("%s", err.text);
	if (!timer_active(&last_resort))
		timer_start(&last_resort, STEWARD_MS, on_last_resort);
}

static void on_deadline(UNUSED struct timer *timer)
{
	trial_fail("it was not healthy 15 minutes after it started");
}

void trial_open(int log_fd)
{
	report_fd = log_fd;
	timer_start(&deadline, TRIAL_MS, on_deadline);
}
