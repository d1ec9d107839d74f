/*
 * volume_protocol.h - how the supervisor starts a `volume`, and what `api` asks of one.
 *
 * Streams come through one gate. On those of api, each call is one request, among the last frames
 * of guest_protocol.h.
 * A marked stream leads to a guest's mount, and carries FRAME_HOLDS and FRAME_FUSE.
 */
#pragma once

#include "lib/guest_protocol.h"

/* All that it can ever reach. Its one argument is the volume's size in MiB. */
enum { VOLUME_FD_GATE = 3, VOLUME_FD_STORE, VOLUME_FD_LOG, VOLUME_FD_COUNT };

#define VOLUME_MARK_MOUNT 1
#define VOLUME_STREAMS_MAX 1024
/* No file of a volume grows beyond this. The margin is for the bookkeeping of a removal. */
#define VOLUME_FILE_MAX(size_mib) (((uint64_t)(size_mib) + (size_mib) / 16 + 16) * MIB)

#define VOLUME_PATH_MAX 4095
#define VOLUME_DEPTH_MAX 255
#define VOLUME_MODE_BITS 07777
#define VOLUME_UNSET UINT32_MAX
