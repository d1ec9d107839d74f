/*
 * signal_status.h - how envd's protocol says that a signal ended a command: only in Go's words,
 * such as "signal: killed", which E2B's CLI looks for.
 */
#pragma once

#include <stdint.h>

/* The caller frees it. */
char *signal_status(uint8_t number);
/* Gives 0 if `status` names no signal. */
uint8_t signal_of_status(const char *status);
