/*
 * workspace_protocol.h - what the CLI and guest-init say to each other after FRAME_WORKSPACE. api
 * relays it unread. The frames are those of guest_protocol.h, and as there, none ever changes.
 *
 * Requests are answered in order, and may be sent ahead. FRAME_ERROR ends the call. A path starts
 * at the workspace, and no link in it is followed. A `stamp` is as in stamp.h.
 */
#pragma once

#include "lib/guest_protocol.h"

#define WORKSPACE_PATH "/workspace"
#define WORKSPACE_ROUTE "/files/workspace"
#define WORKSPACE_UPGRADE "redoubt-workspace"

enum workspace_frame {
	WORKSPACE_LIST = 288, /* text path, empty for the top -> ENTRY..., END */
	WORKSPACE_READ = 289, /* text path -> STAMP (zeroed if it is no file), DATA..., END */
	/*
	 * text path, the stamp that it must still have, u32 st_mode (0: remove it), u64 modified
	 * Unix ns, text link, then for a file DATA..., END -> STAMP, or REFUSED
	 */
	WORKSPACE_PUT = 290,
	/*
	 * text name, text value (empty: leave it) -> MARKED. A mark is kept on the guest's disk,
	 * beside the workspace, so a rollback brings back the one of its time.
	 */
	WORKSPACE_MARK = 291,

	WORKSPACE_ENTRY = 304, /* text name, stamp, text link */
	WORKSPACE_STAMP = 305, /* stamp */
	WORKSPACE_REFUSED = 306, /* empty; something else is at the path, or on the way to it */
	WORKSPACE_MARKED = 307, /* text value, empty if there is none */
};

static inline size_t workspace_frame_begin(struct buf *out, enum workspace_frame type)
{
	/* NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): one space of numbers */
	return frame_begin(out, (enum frame_type)type);
}

static inline bool workspace_frame_is(const struct frame *frame, enum workspace_frame type)
{
	return (unsigned)frame->type == (unsigned)type;
}
