/*
 * policy_settings.h - the parts of a team's policy that are not rules.
 */
#pragma once

#include <jansson.h>

#include "lib/error.h"

/* A NULL `value` goes back to the default. */
int policy_settings_change(json_t *policy, const char *name, const char *value, struct error *err);
void policy_settings_print(const json_t *policy);
