/*
 * volumes.h - the sandbox's mounts of volumes. For the event loop's thread only.
 */
#pragma once

#include "lib/error.h"
#include "lib/reader.h"

/*
 * `mounts` is as in FRAME_CONFIGURE. If they are just those that the guest has, as in a fork, what
 * is open stays open; otherwise all are replaced. It does not wait for any server.
 */
int volumes_configure(struct text_list mounts, struct error *err);
