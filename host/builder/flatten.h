/*
 * flatten.h - the whole tree of the build's microVM, as one tar for `importer`.
 */
#pragma once

#include "lib/error.h"

/*
 * `out` is a blocking socket. The tar gets its end mark only if all went well. A failure to write
 * is ERR_UNAVAILABLE.
 */
int flatten_write(int gate, int out, struct error *err);
