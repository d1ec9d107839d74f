/*
 * guard.h - what is never taken from a sandbox: whatever git would run or obey, links that lead out
 * of the directory, and what the user has protected.
 */
#pragma once

#include "filter.h"

/* Sets `refusal` of each entry that it applies to. Both sides must be listed. */
int guard_judge(struct manifest *manifest, const char *directory, const struct filter *filter,
		const json_t *protects, struct error *err);
