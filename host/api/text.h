/*
 * text.h - numbers, times, base64 and UTF-8, to and from text.
 */
#pragma once

#include "lib/buf.h"

/* Decimal digits and nothing else, at most `max`. */
bool text_to_number(const char *text, size_t len, uint64_t max, uint64_t *number);

/* RFC 3339, with any offset. Times before 1970 give 0. */
bool text_to_time(const char *text, uint64_t *unix_ms);

struct time_text {
	char text[40];
};

/* RFC 3339 in UTC, with 3 decimals, or 9 if it takes them. Ends in the year 9999. */
struct time_text text_of_time(uint64_t unix_s, uint32_t ns);
struct time_text text_of_time_ms(uint64_t unix_ms);
struct time_text text_of_http_date(uint64_t unix_s);

void text_add_base64(struct buf *out, const void *bytes, size_t len);
/* Takes either alphabet, with or without padding. On failure `out` is as it was. */
bool text_from_base64(struct buf *out, const char *text);

/* Appends `text` with U+FFFD in place of each byte that is not UTF-8. */
void text_add_utf8(struct buf *out, const char *text);

/* Whether a Content-Type value is `type`, whatever its parameters. */
bool text_is_media_type(const char *value, const char *type);
/* What follows `prefix`, in any case, or NULL if `text` does not begin with it. */
const char *text_after(const char *text, const char *prefix);
/* Whether `name` is, in any case, one of `names`, which end with NULL. */
bool text_is_among(const char *name, const char *const *names);
