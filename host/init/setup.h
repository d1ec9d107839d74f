/*
 * setup.h - the configuration volume, which is read on the first boot only.
 */
#pragma once

#include "disk.h"

#define LABEL_SETUP "REDOUBT_CFG"

/* Mounts the volume, and reads its settings once all that it holds has proved usable. */
int setup_open(const struct disk *volume, struct settings *settings, struct error *err);
/* Copies the settings and the secrets under DATA_DIR, durably, and unmounts the volume. */
int setup_install(struct error *err);
