/*
 * sign_in_calls.h - requests that begin, describe, change and end a sign-in.
 */
#pragma once

#include "call.h"
#include "sign_in.h"

int sign_in_call_by_key(struct call *call, struct error *err);
int sign_in_call_get(struct call *call, struct error *err);
int sign_in_call_switch(struct call *call, struct error *err);
int sign_in_call_end(struct call *call, struct error *err);

/* Signs `draft` in and answers `call`. The audit log gets `how` between the role and the name. */
int sign_in_call_admit(struct call *call, const struct sign_in *draft, uint32_t lifetime_s,
		       const char *how, struct error *err);
