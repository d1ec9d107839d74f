/*
 * tuning.h - the kernel settings and resource limits that every command inherits.
 */
#pragma once

#include "lib/error.h"

int tuning_apply(struct error *err);
