/*
 * event.c - a ring of events in a shared mapping, whose pages cost nothing until they are reached.
 * Runs in: supervisor.
 */
#include "event.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "audit.h"
#include "lib/clock.h"
#include "lib/file.h"
#include "lib/log.h"

/* One entry more than is shown: the one that a killed supervisor may have left half written. */
#define ENTRIES (EVENTS_KEPT + 1)

static struct ring {
	_Atomic uint64_t emitted;
	struct control_event entries[ENTRIES];
} *ring;

int event_setup(const char *path, struct error *err)
{
	ring = file_map(path, sizeof(*ring), err);
	return ring ? 0 : -1;
}

void event_emit(struct event_source source, const char *action, const char *fmt, ...)
{
	struct control_event *event = &ring->entries[ring->emitted % ENTRIES];
	char detail[KIB];
	va_list args;

	*event = (struct control_event){ .time_ms = clock_wall_ms(), .is_fault = source.is_fault };
	TEXT_COPY(event->team, source.team);
	TEXT_COPY(event->actor, source.actor);
	TEXT_COPY(event->subject, source.subject);
	TEXT_COPY(event->action, action);
	va_start(args, fmt);
	vsnprintf(detail, sizeof(detail), fmt, args);
	va_end(args);
	memcpy(event->detail, detail, strnlen(detail, sizeof(event->detail) - 1));
	ring->emitted++;
	audit_add(AUDIT_ACTIONS, source, action, detail);
	/* No disk flush follows the steps of a sandbox's life at once, as they are many. */
	if (strncmp(action, "sandbox.", strlen("sandbox.")) != 0)
		audit_hurry();
	if (source.is_fault)
		log_line("%s %s: %s", action, source.subject, event->detail);
}

const struct control_event *event_at(size_t index)
{
	uint64_t kept = MIN(ring->emitted, EVENTS_KEPT);

	return index < kept ? &ring->entries[(ring->emitted - kept + index) % ENTRIES] : NULL;
}
