/*
 * workload.h - the cgroup that holds every command. It leaves guest-init the memory, process
 * slots and CPU time to keep answering, whatever the commands do.
 */
#pragma once

#include "lib/error.h"

/* Makes the cgroup, and has every launch use it. */
int workload_open(struct error *err);
/* Adds a line to the journal if processes were killed for want of memory since the last time. */
void workload_record_kills(void);
/* Stops every command before its next instruction, or lets them go on. */
int workload_set_frozen(bool frozen, struct error *err);
