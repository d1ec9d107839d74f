/*
 * live.h - the data of a system that runs from the ISO.
 */
#pragma once

#include "lib/steward_protocol.h"

/*
 * Mounts the data disk; or else sets up the one that a configuration volume names; or else makes
 * one in memory. If the volume asks for an installation, it does that and restarts the machine.
 */
int live_mount_data(struct machine_facts *facts, struct error *err);
