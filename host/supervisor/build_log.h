/*
 * build_log.h - the lines of one build's log. A zeroed one is empty.
 */
#pragma once

#include "lib/buf.h"
#include "lib/control_protocol.h"

#define BUILD_LOG_MAX (2 * MIB)

struct build_log {
	struct buf lines; /* each a u64 time, a u8 level and a text */
	struct buf offsets; /* a u32 for each */
	bool is_full;
};

/* Past BUILD_LOG_MAX, one line says so and the rest are dropped. */
PRINTF(3) void build_log_add(struct build_log *log, enum build_level level, const char *fmt, ...);
uint32_t build_log_count(const struct build_log *log);
/* Gives the text of one, counting from 0. */
const char *build_log_line(const struct build_log *log, uint32_t index,
			   struct control_build_line *line);
void build_log_free(struct build_log *log);
