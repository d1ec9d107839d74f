/*
 * output.h - pipes that carry programs' lines to the consoles and the log.
 * A pipe outlives the programs that write to it, so orphans can go on logging.
 */
#pragma once

#include "lib/loop.h"

#define OUTPUT_LOG_DIR "/run/log"
#define OUTPUT_LOG "system.log"
#define OUTPUT_LOG_OLD "system.log.1"
#define OUTPUT_LOG_MAX MIB /* of each */
#define OUTPUT_LINE_MAX KIB /* a longer line is broken */

enum output_kind {
	OUTPUT_LOGGED,
	OUTPUT_CONSOLE_ONLY, /* may hold a secret, so it is never stored */
};

struct output {
	int fd; /* the end to write to */
	enum output_kind kind;
	struct watch watch;
	char line[OUTPUT_LINE_MAX + 1];
	size_t len;
};

int output_open_log(const char *dir, struct error *err);
int output_open(struct output *output, enum output_kind kind, struct error *err);
void output_close(struct output *output);
