/*
 * output.h - what a command writes: its lines go to the build's log, and the last of them are kept
 * to explain a failure. A zeroed one is empty.
 */
#pragma once

#include "lib/buf.h"

#define OUTPUT_TAIL_MAX (2 * KIB)
#define OUTPUT_LOGGED_MAX MIB /* by all commands together, so the build's own lines still fit */

struct output {
	bool is_quiet; /* nothing is logged */
	struct buf partial[2]; /* the unfinished line of standard output, and of standard error */
	struct buf tail; /* whole lines, each with its newline */
};

void output_add(struct output *output, bool is_error, struct reader bytes);
/* Takes the unfinished lines as they are. */
void output_end(struct output *output);
void output_clear(struct output *output);
#define AUTO_OUTPUT __attribute__((cleanup(output_clear)))
