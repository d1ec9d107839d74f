/*
 * storage.h - from a machine's disks to a DATA_DIR that the supervisor can start on.
 */
#pragma once

#include "lib/error.h"

/*
 * Mounts the data disk; or else sets up the one that a configuration volume names; or else makes
 * one in memory. Then adds the boot medium's images. It blocks, so init runs it in a child.
 */
int storage_prepare(struct error *err);

/* Waits until the appliance serves, then adds the code interpreter's image at idle priority. */
int storage_add_interpreter(struct error *err);
