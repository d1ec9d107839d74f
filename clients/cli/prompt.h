/*
 * prompt.h - questions for a person, on standard error and standard input.
 */
#pragma once

#include "lib/error.h"

bool prompt_is_possible(void);
/* Only a whole line of "y" or "yes" is a yes. What was typed ahead does not count. */
bool prompt_confirm(const char *question);
