/*
 * audit_notes.h - records of what passes the supervisor by: calls that api relays, and flows.
 */
#pragma once

#include "call.h"

/* While the log is not keeping up, a note is left unanswered, which holds api back. */
int audit_notes_call(struct call *call, struct error *err);
/* Takes up those, if there is room now. */
void audit_notes_resume(void);

void audit_notes_flow(const char *team, const char *sandbox, const struct control_flow *flow);
