/*
 * system.h - the mounts and kernel settings that everything else stands on.
 */
#pragma once

#include "lib/error.h"

#define CGROUP_DIR "/sys/fs/cgroup"

/* Leaves a read-only root with /dev, /proc, /sys and /run, and descriptors 0 to 2 open. */
int system_mount(struct error *err);
/* Sets limits and hardening. A setting that this kernel refuses is logged. */
void system_tune(void);
