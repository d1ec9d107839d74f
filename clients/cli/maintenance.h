/*
 * maintenance.h - asking for the appliance's recovery key.
 */
#pragma once

#include "arguments.h"
#include "lib/recovery.h"

extern const struct flag opt_recovery_key;

/* From the file at `path`, or with NULL from standard input, asking for `name`. */
int maintenance_read_key(const char *path, const char *name, struct recovery_key *key,
			 struct error *err);
