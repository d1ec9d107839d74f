/*
 * recorder.h - brings what the kernel and `egress` decide into each sandbox's log, and expires the
 * flows that it hears of. For the event loop's thread only.
 */
#pragma once

#include "attachment.h"

#define RULE_APPLIANCE "default: the appliance itself is never reachable"

int recorder_start(struct error *err);
/* Brings the logs of the tenant's sandboxes up to now. Call it before a policy changes. */
void recorder_drain(struct tenant *tenant);
/* As recorder_drain(), and tells of this sandbox's refusals that have had no record. */
void recorder_settle(struct attachment *attachment);
/* egress_hooks.recorded */
void recorder_take(void *tenant, uint32_t peer, struct control_flow *flow);
