/*
 * tally.h - counts for metrics, since this supervisor started. For the event loop's thread only.
 */
#pragma once

#include "lib/audit_control.h"

/* `action` is a literal. */
void tally_action(const char *action);
void tally_create(uint64_t took_ns);
/* Fills in the creates, and appends text action, u64 count for each action that has occurred. */
void tally_describe(struct control_metrics *metrics, struct buf *actions);
