/*
 * journal.h - the sandbox's recent events, for FRAME_LOGS. It belongs to the loop's thread.
 * Read-only keys can see it, so it holds no arguments, variables or output.
 */
#pragma once

#include "call.h"

#define JOURNAL_MAX (64 * KIB) /* then the oldest lines go */

PRINTF(2) void journal_add(bool is_error, const char *fmt, ...);
void journal_clear(void);
/* Gives a call_step. */
int journal_serve(struct call *call, struct frame *request, struct error *err);
