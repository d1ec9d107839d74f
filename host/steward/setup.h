/*
 * setup.h - the configuration volume, which is read only when there is no data yet.
 */
#pragma once

#include "disk.h"
#include "lib/buf.h"
#include "lib/recovery.h"

#define SETUP_FILES 4

struct setup {
	struct settings settings;
	struct buf files[SETUP_FILES]; /* the settings, then the supervisor's; empty if absent */
	struct recovery_key recovery;
	bool is_recovery_unseen; /* it was made here */
};

void setup_free(struct setup *setup);
#define AUTO_SETUP __attribute__((cleanup(setup_free)))

/* Reads the volume, once all that it holds has proved usable. With none, gives the defaults. */
int setup_read(struct setup *setup, const struct disks *disks, struct error *err);
/* Takes the running system's settings in place of the volume's. */
int setup_take_current(struct setup *setup, struct error *err);
/* Whether this machine has the interfaces and the terminal that they name. */
int setup_check_hardware(const struct settings *settings, struct error *err);
/* Puts it all on a data disk, durably. */
int setup_store(const struct setup *setup, int data_fd, struct error *err);
