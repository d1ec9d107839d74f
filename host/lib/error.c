/*
 * error.c - building errors. Text that does not fit is cut at a character boundary.
 */
#include "lib/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Shortens `text` to at most `max` bytes without splitting a UTF-8 sequence. */
static void cut(char *text, size_t max)
{
	if (strlen(text) <= max)
		return;
	while (max > 0 && ((unsigned char)text[max] & 0xc0) == 0x80)
		max--;
	text[max] = '\0';
}

/* The cause is worth more than its context, so a long context is cut first. */
__attribute__((format(printf, 3, 0))) static void compose(struct error *err, const char *cause,
							  const char *fmt, va_list args)
{
	const size_t max = sizeof(err->text) - 1;
	char text[2 * sizeof(err->text) + 8];

	vsnprintf(text, sizeof(err->text) + 4, fmt, args);
	if (cause) {
		cut(text, max - MIN(strlen(cause) + 2, max * 3 / 4));
		snprintf(text + strlen(text), sizeof(text) - strlen(text), ": %s", cause);
	}
	cut(text, max);
	memset(err->text, 0, sizeof(err->text));
	TEXT_COPY(err->text, text);
}

void error_set(struct error *err, enum error_kind kind, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	compose(err, NULL, fmt, args);
	va_end(args);
	err->kind = kind;
}

void error_set_errno(struct error *err, const char *fmt, ...)
{
	int saved = errno;
	va_list args;

	va_start(args, fmt);
	compose(err, strerror(saved), fmt, args);
	va_end(args);
	err->kind = ERR_INTERNAL;
	errno = saved;
}

void error_wrap(struct error *err, const char *fmt, ...)
{
	const struct error cause = *err;
	va_list args;

	va_start(args, fmt);
	compose(err, cause.text, fmt, args);
	va_end(args);
}

void error_sanitize(struct error *err)
{
	if ((unsigned)err->kind >= ERR_KIND_COUNT)
		err->kind = ERR_INTERNAL;
	TEXT_SEAL(err->text);
	for (char *at = err->text; *at; at++)
		if (*at < ' ' || *at > '~')
			*at = '?';
}
