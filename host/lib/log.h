/*
 * log.h - one line on standard error, after the program's name. Control characters become '?',
 * so text from users cannot forge a line or drive a terminal.
 */
#pragma once

#include "lib/base.h"

PRINTF(1) void log_line(const char *fmt, ...);
PRINTF(1) _Noreturn void log_fatal(const char *fmt, ...);
