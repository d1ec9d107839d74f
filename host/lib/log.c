/*
 * log.c - log lines, each in a single write so that threads and processes do not interleave.
 */
#include "lib/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

__attribute__((format(printf, 1, 0))) static void emit(const char *fmt, va_list args)
{
	char line[1024];
	int saved = errno;
	size_t len;

	snprintf(line, sizeof(line), "%.32s: ", program_invocation_short_name);
	len = strlen(line);
	vsnprintf(line + len, sizeof(line) - len, fmt, args);
	for (; line[len]; len++)
		if ((unsigned char)line[len] < ' ' || line[len] == 0x7f)
			line[len] = '?';
	line[len++] = '\n';
	while (write(STDERR_FILENO, line, len) < 0 && errno == EINTR)
		continue;
	errno = saved;
}

void log_line(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	emit(fmt, args);
	va_end(args);
}

void log_fatal(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	emit(fmt, args);
	va_end(args);
	_exit(1);
}
