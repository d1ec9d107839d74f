/*
 * root.h - the guest's file systems.
 */
#pragma once

#include "lib/error.h"

#define ROOT_PRIVATE_DIR "/run/redoubt" /* a tmpfs for guest-init's own files */

/* Leaves the initrd for an overlay of the writable disk on the image, with all else mounted. */
int root_assemble(struct error *err);
/* Makes a file under ROOT_PRIVATE_DIR appear at `target`, as Docker does with /etc/hosts. */
int root_bind_file(const char *source, const char *target, struct error *err);
