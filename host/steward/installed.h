/*
 * installed.h - the encrypted data partition of an installed system.
 */
#pragma once

#include "layout.h"
#include "lib/steward_protocol.h"
#include "setup.h"
#include "tpm.h"

#define INSTALLED_NO_SHELL "an installed system takes no rescue_shell: its console has rescue"

/* Makes it afresh, for the system with this measurement in layout->slot. */
int installed_create_data(const struct layout *layout, const struct setup *setup,
			  const uint8_t measurement[PCR_LEN], struct error *err);
/* At boot. It asks the consoles for the recovery key if it must. */
int installed_mount_data(struct machine_facts *facts, struct error *err);
/* Destroys its key. The caller restarts the machine, which then makes a new one. */
int installed_reset(const char *by, struct error *err);
