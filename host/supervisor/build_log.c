/*
 * build_log.c - keeping lines, which are never interpreted.
 * Runs in: supervisor.
 */
#include "build_log.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "lib/clock.h"

void build_log_add(struct build_log *log, enum build_level level, const char *fmt, ...)
{
	char text[BUILD_LOG_LINE_MAX + 1];
	va_list args;

	if (log->is_full)
		return;
	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	log->is_full = log->lines.len >= BUILD_LOG_MAX;
	if (log->is_full)
		snprintf(text, sizeof(text),
			 "The log is at its limit of %lu MiB. The build goes on.",
			 BUILD_LOG_MAX / MIB);
	buf_u32(&log->offsets, (uint32_t)log->lines.len);
	buf_u64(&log->lines, clock_wall_ms());
	buf_u8(&log->lines, (uint8_t)(log->is_full ? BUILD_WARN : level));
	buf_text(&log->lines, text);
}

uint32_t build_log_count(const struct build_log *log)
{
	return (uint32_t)(log->offsets.len / sizeof(uint32_t));
}

const char *build_log_line(const struct build_log *log, uint32_t index,
			   struct control_build_line *line)
{
	struct reader offsets = buf_reader(&log->offsets), r = buf_reader(&log->lines);

	reader_take(&offsets, index * sizeof(uint32_t));
	reader_take(&r, reader_u32(&offsets));
	line->time_ms = reader_u64(&r);
	line->level = reader_u8(&r);
	return reader_text(&r);
}

void build_log_free(struct build_log *log)
{
	buf_free(&log->lines);
	buf_free(&log->offsets);
}
