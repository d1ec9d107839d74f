/*
 * machine_calls.c - the support bundle, the clock and the factory reset.
 * Runs in: supervisor.
 */
#include <inttypes.h>

#include "chore.h"
#include "handlers.h"
#include "lib/audit_line.h"
#include "lib/clock.h"
#include "lib/run.h"
#include "lib/steward_protocol.h"

static char time_before[AUDIT_TIME_SIZE]; /* the chore's */

static int gather_support(struct call *call, struct error *err)
{
	return run_program(WORDS(SYSTEM_DIR "/support"), -1, call->fd, err);
}

static void on_support_gathered(struct call *call)
{
	chore_record(call, "support.made", "the log, and the hardware's description");
	call_done(call, NULL, NULL, -1);
}

int machine_call_support(struct call *call, struct error *err)
{
	return chore_start(call, gather_support, on_support_gathered, "support.failed", err);
}

static int set_clock(struct call *call, struct error *err)
{
	AUTO_FREE char *seconds = xasprintf("%" PRIu64, call->request.time_ms / 1000);

	audit_line_time(clock_wall_ms(), time_before);
	return run_program(WORDS(STEWARD_PATH, "clock", seconds), -1, -1, err);
}

static void on_clock_set(struct call *call)
{
	chore_record(call, "clock.set", "from %s", time_before);
	call_done(call, NULL, NULL, -1);
}

int machine_call_set_clock(struct call *call, struct error *err)
{
	return chore_start(call, set_clock, on_clock_set, "clock.refused", err);
}

static int reset(struct call *call, struct error *err)
{
	AUTO_FREE char *by = xasprintf("by the key %s", call->key.id);

	if (chore_admit(reader_text(&call->tail), "a factory reset", err) < 0)
		return -1;
	return run_program(WORDS(STEWARD_PATH, "reset", by), -1, -1, err);
}

static void on_reset(struct call *call)
{
	call_done(call, NULL, NULL, -1);
}

int machine_call_reset(struct call *call, struct error *err)
{
	return chore_start(call, reset, on_reset, "reset.refused", err);
}
