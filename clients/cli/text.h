/*
 * text.h - conversions between text and what it stands for. The caller frees each `char *`.
 */
#pragma once

#include "lib/buf.h"
#include "lib/error.h"

/* A copy of the bytes, with a NUL after them. */
char *text_of(const struct buf *bytes);

/*
 * Makes text from a guest or another user safe to show: control characters, characters that
 * reorder or hide others, and bytes that are not UTF-8 become escapes. `columns` may be NULL.
 */
char *text_printable(const char *text, size_t *columns);
/* Writes a line to standard error, after the program's name, through text_printable(). */
PRINTF(1) void text_report(const char *fmt, ...);

/* A whole decimal number, with no sign or spaces. */
int text_number(const char *text, uint64_t min, uint64_t max, uint64_t *out, struct error *err);
/* Seconds, or a number followed by s, m, h or d. At least a second. */
int text_duration(const char *text, uint64_t *seconds, struct error *err);

char *text_to_base64(const void *bytes, size_t len);
int text_from_base64(const char *text, struct buf *out, struct error *err);
