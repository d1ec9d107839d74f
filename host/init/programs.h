/*
 * programs.h - the supervisor and api.
 */
#pragma once

#include "lib/settings.h"

int programs_start(const struct settings *settings, struct error *err);
/* Gives the directory of a program's cgroup, which comes before the sandboxes. */
int programs_open_cgroup(const char *path, struct error *err);

/* Each gives 0 unless the program is running. */
pid_t programs_api_pid(void);
pid_t programs_supervisor_pid(void);
