/*
 * trial.h - the first boot of an updated system, and the boot after one that failed.
 */
#pragma once

#include "luks.h"

/* Tells init and the supervisor that this system is on trial. */
int trial_announce(struct error *err);
/*
 * Once the data is mounted. On trial, it sets the state database aside, which is all that such a
 * system may change. Otherwise it tidies up after any update, and undoes one that has failed.
 */
int trial_review(const struct layout *layout, struct luks *luks, struct error *err);
/* Makes the running system the only one. */
int trial_commit(struct error *err);
/* Restarts the machine into the last system, if this one is on trial. */
int trial_abandon(const char *cause, struct error *err);
/* For steward's own failures, which init can only report in general terms. */
void trial_leave_cause(const char *cause);
