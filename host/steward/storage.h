/*
 * storage.h - from a machine's disks to a DATA_DIR that the supervisor can start on.
 */
#pragma once

#include "lib/error.h"

/* Mounts it, and adds the base template's image. */
int storage_prepare(struct error *err);

/* Waits until the appliance serves, then adds the code interpreter's image at idle priority. */
int storage_add_interpreter(struct error *err);
