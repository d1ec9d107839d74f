/*
 * metrics.h - samples of CPU, memory and disk use: every 5 seconds while the guest is busy, and
 * ever more rarely while it is idle.
 */
#pragma once

#include "call.h"

/* Stops sampling and drops the history. */
void metrics_reset(void);
/* Begins to measure CPU use from now. Reads no file, since it is on the path of a create. */
void metrics_start(void);
/* Returns to frequent samples. */
void metrics_expect_activity(void);
/* Gives a call_step. */
int metrics_serve(struct call *call, struct frame *request, struct error *err);
