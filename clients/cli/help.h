/*
 * help.h - describes commands to a person at a terminal.
 */
#pragma once

#include <stdio.h>

#include "command.h"

/* Lists the commands that start with `group`, or all if it is NULL. */
void help_overview(FILE *out, const char *group);
void help_usage(FILE *out, const struct command *command);
void help_command(FILE *out, const struct command *command);
