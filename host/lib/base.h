/*
 * base.h - the few macros, scoped cleanups and allocators that every file uses.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#define KIB 1024UL
#define MIB (1024UL * KIB)
#define GIB (1024UL * MIB)

#define ARRAY_LEN(a) (sizeof(a) / sizeof((a)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define ROUND_UP(n, step) (((n) + ((step) - 1)) / (step) * (step))
#define CONTAINER_OF(ptr, type, member) ((type *)(void *)((char *)(ptr) - offsetof(type, member)))

#define PRINTF(n) __attribute__((format(printf, n, (n) + 1)))
#define UNUSED __attribute__((unused))
#define PACKED __attribute__((packed))

/* Closes *fd if it is open, and marks it closed. */
static inline void drop_fd(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

static inline void drop_mem(void *p)
{
	free(*(void **)p);
}

#define AUTO_FD __attribute__((cleanup(drop_fd)))
#define AUTO_FREE __attribute__((cleanup(drop_mem)))

/* These end the program when memory runs out, so bound any size that came from outside. */
void *xcalloc(size_t count, size_t size);
void *xreallocarray(void *old, size_t count, size_t size);
void *xmemdup(const void *bytes, size_t len); /* with a NUL after the copy */
char *xstrdup(const char *text);
PRINTF(1) char *xasprintf(const char *fmt, ...);
/* From now on they wait for it instead. */
void xalloc_wait_for_memory(void);

/* Copies `text` whole. If it does not fit, leaves `to` empty and returns false. */
bool text_copy(char *to, size_t size, const char *text);
#define TEXT_COPY(array, text) text_copy(array, sizeof(array), text)

/* Makes a character array that came in a message safe to read as a string. */
#define TEXT_SEAL(array) ((array)[sizeof(array) - 1] = '\0')
