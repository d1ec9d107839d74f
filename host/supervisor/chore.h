/*
 * chore.h - an administrator's work on the whole machine, one piece at a time.
 */
#pragma once

#include "call.h"

typedef int chore_work_fn(struct call *call, struct error *err);
typedef void chore_done_fn(struct call *call);

/* Clears up after a chore that the last supervisor did not finish. */
void chore_setup(void);

/*
 * `work` runs in a job. If it fails, so does the call, and `refusal` is the action that is audited.
 * Otherwise `done` answers. A stream that came with the call is made to block, with a deadline.
 * If the work has left a restart owed, the machine restarts, and no other chore starts meanwhile.
 */
int chore_start(struct call *call, chore_work_fn *work, chore_done_fn *done, const char *refusal,
		struct error *err);
PRINTF(3) void chore_record(const struct call *call, const char *action, const char *fmt, ...);

/* For `work`: fails unless `typed` is this machine's recovery key. */
int chore_admit(const char *typed, const char *purpose, struct error *err);
