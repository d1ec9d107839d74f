/*
 * console.h - text for every console at once. A slow or dead one never holds up the caller.
 */
#pragma once

#include "lib/base.h"

/* A console that falls further behind than this misses whole writes. */
#define CONSOLE_BACKLOG_MAX (64 * KIB)

void console_add(const char *path);
/* Gives NULL after the last. */
const char *console_path(size_t index);
void console_write(const char *text, size_t len);
bool console_idle(void);
/* Waits for what the terminals have accepted to go out, and forgets them. */
void console_close(void);
