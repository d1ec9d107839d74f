/*
 * base.c - allocation that does not return failure.
 */
#include "lib/base.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "lib/log.h"

#define RETRY_US 100000

static bool waits;

void xalloc_wait_for_memory(void)
{
	waits = true;
}

static void lack_memory(void)
{
	if (!waits)
		log_fatal("out of memory");
	usleep(RETRY_US);
}

void *xcalloc(size_t count, size_t size)
{
	void *memory;

	while (!(memory = calloc(count ? count : 1, size)))
		lack_memory();
	return memory;
}

void *xreallocarray(void *old, size_t count, size_t size)
{
	void *memory;

	while (!(memory = reallocarray(old, count ? count : 1, size)))
		lack_memory();
	return memory;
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

	for (;;) {
		va_start(args, fmt);
		len = vasprintf(&text, fmt, args);
		va_end(args);
		if (len >= 0)
			return text;
		lack_memory();
	}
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
