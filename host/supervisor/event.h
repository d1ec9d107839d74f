/*
 * event.h - the one record of each change of state. The newest are kept under /run, so they outlive
 * the supervisor but not a reboot; all go to the audit log. For the event loop's thread only.
 */
#pragma once

#include "lib/control_protocol.h"

#define EVENTS_KEPT 8192
#define ACTOR_SYSTEM "system"

struct event_source {
	const char *team, *actor, *subject;
	bool is_fault; /* it also goes to the console */
};

int event_setup(const char *path, struct error *err);
PRINTF(3) void event_emit(struct event_source source, const char *action, const char *fmt, ...);
/* Oldest first, then NULL. */
const struct control_event *event_at(size_t index);
