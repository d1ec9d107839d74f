/*
 * lines.h - compares two texts line by line.
 */
#pragma once

#include <stdio.h>

#include "lib/buf.h"

/*
 * Prints the hunks of a unified diff. Unless it is `raw`, each line goes through text_printable(),
 * but for its tabs. Neither text may hold a NUL.
 */
void lines_print_hunks(FILE *out, const struct buf *old_text, const struct buf *new_text, bool raw);
