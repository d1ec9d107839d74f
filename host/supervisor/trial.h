/*
 * trial.h - the health check of an updated system. Until it has passed, nothing may change, so
 * that the last system could take over with nothing lost.
 */
#pragma once

#include "lib/error.h"

/* `settled` is called once this boot's system is known to stay, and can start sandboxes. */
void trial_setup(void (*settled)(void));
/* Fails during a trial. */
int trial_admit(struct error *err);
