/*
 * prompt.h - questions for a person, on standard error and standard input.
 */
#pragma once

#include "arguments.h"

bool prompt_is_possible(void);
/* Only a whole line of "y" or "yes" is a yes. What was typed ahead does not count. */
bool prompt_confirm(const char *question);

/* For what cannot be undone: it takes a yes, or this option. */
extern const struct flag opt_yes;
/* Fails early if neither can be had. */
int prompt_check_possible(const struct arguments *args, struct error *err);
int prompt_consent(const struct arguments *args, const char *question, struct error *err);
