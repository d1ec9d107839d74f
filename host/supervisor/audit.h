/*
 * audit.h - who did what, in three signed chains on the data disk. For the event loop's thread
 * only.
 *
 * A record outlives the supervisor at once, and a power cut within about a second.
 */
#pragma once

#include "call.h"
#include "event.h"
#include "lib/settings.h"

#define AUDIT_DIR DATA_DIR "/audit"

/* It blocks. `stored` is called whenever a log has grown on the disk. */
int audit_setup(const struct settings *settings, void (*stored)(void), struct error *err);
/* Calls `done` once all is on the disk, or cannot be put there. */
void audit_close(void (*done)(void));

void audit_add(enum audit_log log, struct event_source source, const char *action,
	       const char *detail);
/* For what happened a while ago. */
void audit_add_at(uint64_t unix_ms, enum audit_log log, struct event_source source,
		  const char *action, const char *detail);
/* For a change that is on the disk already: its record follows with no delay. */
void audit_hurry(void);
/* Fails while so many actions or commands wait for the disk that no more work should be taken on.
 */
int audit_admit(struct error *err);

struct audit_view {
	int dir_fd;
	uint64_t stored; /* the number of the newest record on the disk */
	struct audit_place end;
	struct control_audit_state state;
};

struct audit_view audit_view(enum audit_log log);

int audit_call_read(struct call *call, struct error *err);
