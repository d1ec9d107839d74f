/*
 * programs.h - the supervisor, api and the rescue shell.
 */
#pragma once

#include "lib/settings.h"

#define SUPERVISOR_PATH "/usr/bin/supervisor"

int programs_start(const struct settings *settings, struct error *err);

/* Each gives 0 unless the program is running. */
pid_t programs_api_pid(void);
pid_t programs_supervisor_pid(void);
