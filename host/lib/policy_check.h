/*
 * policy_check.h - what a policy may say. Each gives ERR_INVALID, and names the fault.
 */
#pragma once

#include "lib/policy.h"

int policy_check(const struct policy *policy, enum policy_layer layer, struct error *err);

/* A name, "*.name" or "*". */
int policy_check_pattern(const char *pattern, struct error *err);
/* A header that may be set: not one that frames or routes the request. */
int policy_check_header(const char *name, struct error *err);
/* Whether the text can stand in a header's value. */
bool policy_is_header_value(const char *text);
