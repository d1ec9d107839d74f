/*
 * state.h - the supervisor's database, as files.
 */
#pragma once

#include "lib/error.h"

/* Durably, in place of any that `to_dir` has. Nothing may be writing to it. */
int state_clone(const char *from_dir, const char *to_dir, struct error *err);
