/*
 * volume_protocol.h - how the supervisor starts a `volume`, and what `api` asks of one.
 *
 * Streams come through one gate. On those of api, each call is one request in the frames of
 * guest_protocol.h; both programs come from one system image, so these types need no version.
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

/*
 * Each request is: text path, then as u32s, any of which may be VOLUME_UNSET: uid, gid, mode,
 * force, depth.
 */
#define VOLUME_READ 256 /* -> ENTRY, FRAME_DATA..., FRAME_END */
#define VOLUME_WRITE 257 /* then FRAME_DATA..., FRAME_END -> ENTRY */
#define VOLUME_LIST 258 /* -> ENTRY..., FRAME_END */
#define VOLUME_MAKE_DIR 259 /* -> ENTRY */
#define VOLUME_STAT 260 /* -> ENTRY */
#define VOLUME_UPDATE 261 /* -> ENTRY */
#define VOLUME_REMOVE 262 /* -> FRAME_OK */
/*
 * text path, u32 st_mode, u32 uid, u32 gid, u64 size, i64 Unix ns of access, of modification and of
 * change, text link target
 */
#define VOLUME_ENTRY 263
