/*
 * note.h - records for the audit log, which the supervisor takes as soon as it runs.
 */
#pragma once

#include "lib/error.h"

/* It survives a power cut, unless the data disk has no room: that must not bar a rescue. */
PRINTF(3) int note_add(const char *action, struct error *err, const char *fmt, ...);
/* Gives a running supervisor the time to take them all, and to send them on. */
void note_await_taken(void);
