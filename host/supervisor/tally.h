/*
 * tally.h - counts for metrics, since this supervisor started. For the event loop's thread only.
 */
#pragma once

#include "lib/audit_control.h"

struct tally_period {
	uint64_t creates, total_ns, longest_ns;
};

/* `action` is a literal. */
void tally_action(const char *action);
void tally_create(uint64_t took_ns);
/* The creates since this was last called. */
struct tally_period tally_end_period(void);
/* Fills in the creates, and appends text action, u64 count for each action that has occurred. */
void tally_describe(struct control_metrics *metrics, struct buf *actions);
