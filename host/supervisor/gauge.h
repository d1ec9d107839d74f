/*
 * gauge.h - the last hour of the appliance's load, since this supervisor started.
 * For the event loop's thread only.
 */
#pragma once

#include "lib/buf.h"

void gauge_setup(void);
/* Appends each control_gauge that was taken after that time, oldest first. */
void gauge_list(uint64_t after_ms, struct buf *out);
