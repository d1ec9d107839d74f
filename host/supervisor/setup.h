/*
 * setup.h - the first boot: the CA, the first team and the administrator's key.
 */
#pragma once

#include "lib/error.h"

/* Checks admin.key, ca.pem and ca.key in `dir`. Any may be absent. */
int setup_check(const char *dir, struct error *err);

/*
 * Fills an empty database, taking what `dir` holds and making the rest; then empties `dir`.
 * A key that it makes is shown on standard output, this once.
 */
int setup_run(const char *dir, struct error *err);
