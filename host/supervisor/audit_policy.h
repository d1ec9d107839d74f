/*
 * audit_policy.h - what differs between two network policies, for the audit log.
 */
#pragma once

#include "event.h"
#include "lib/policy.h"

/* Records each rule or setting that only one of them has. No password or header's value is told. */
void audit_policy_change(struct event_source source, const struct policy *old,
			 const struct policy *new);
