/*
 * trial.h - returning to the last system if an updated one does not come up.
 */
#pragma once

/* Starts the time that it has. `log_fd` gets what steward says. */
void trial_open(int log_fd);
/* Does nothing unless this system is on trial. */
void trial_fail(const char *cause);
