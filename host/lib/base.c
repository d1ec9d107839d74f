/*
 * base.c - allocation that does not return failure.
 */
#include "lib/base.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "lib/log.h"

static void *allocated(void *memory)
{
	if (!memory)
		log_fatal("out of memory");
	return memory;
}

void *xcalloc(size_t count, size_t size)
{
	return allocated(calloc(count ? count : 1, size));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
	return allocated(reallocarray(old, count ? count : 1, size));
}

void *xmemdup(const void *bytes, size_t len)
{
	char *copy = xreallocarray(NULL, len + 1, 1);

	if (len)
		memcpy(copy, bytes, len);
	copy[len] = '\0';
	return copy;
}

char *xstrdup(const char *text)
{
	return xmemdup(text, strlen(text));
}

char *xasprintf(const char *fmt, ...)
{
	char *text = NULL;
	va_list args;
	int len;

	va_start(args, fmt);
	len = vasprintf(&text, fmt, args);
	va_end(args);
	return allocated(len < 0 ? NULL : text);
}

bool text_copy(char *to, size_t size, const char *text)
{
	size_t len = strnlen(text, size);

	if (len == size) {
		to[0] = '\0';
		return false;
	}
	memcpy(to, text, len + 1);
	return true;
}
