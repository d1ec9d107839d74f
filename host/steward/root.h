/*
 * root.h - the read-only root of an installed system.
 */
#pragma once

#include "lib/error.h"

/* Makes /dev/mapper/root. `description` is from the signed command line: HASH:BLOCKS. */
int root_open(const char *description, struct error *err);
