/*
 * guest_protocol.h - the frames between the host and guest-init. docs/guest-protocol.md explains
 * them. Saved guests keep their guest-init, so a number or a layout here never changes: add new
 * types instead.
 *
 * A frame is u32 payload length, u16 type, u16 version, then the payload, encoded as in reader.h.
 * The host opens a vsock stream per call and sends one request. FRAME_ERROR can stand in for any
 * reply and ends the call. A stream that closes before the call's last frame has failed.
 */
#pragma once

#include "lib/buf.h"
#include "lib/error.h"

#define GUEST_PROTOCOL_VERSION 1
#define GUEST_CID 3
#define GUEST_PORT_CONTROL 1 /* one lasting stream, held by the vmm; no gate leads to it */
#define GUEST_PORT_CALL 2
#define GUEST_PORT_MOUNTS 16 /* the first: each mount of a volume has its own, in their order */

/* A list of mounts has three texts for each: the volume's id, its name, and the path. */
#define MOUNT_TEXTS 3
#define MOUNTS_MAX 16
#define FUSE_DATA_MAX (128 * KIB) /* of one read or write */

#define FRAME_HEADER_LEN 8
#define FRAME_PAYLOAD_MAX MIB
#define FRAME_DATA_MAX (64 * KIB) /* for the types that carry plain bytes */
#define GUEST_ENTROPY_LEN 32
#define SURVEY_PATH_MAX (32 * KIB)
#define NODE_EXTENTS_MAX 16384
#define START_TAG "start" /* of the process that FRAME_DEFAULTS starts */

/*
 * In the layouts: `user` is a name, or empty for the template's. `env` and `metadata` are lists of
 * "name=value". `process` is u32 pid, text tag; the tag selects if pid is 0.
 */
enum frame_type {
	/* Either direction, within a call. */
	FRAME_OK = 1, /* empty */
	FRAME_ERROR = 2, /* u32 error_kind, text */
	FRAME_DATA = 3, /* bytes */
	FRAME_END = 4, /* empty; closes a run of frames */

	/* Control requests. Each is answered with OK. */
	FRAME_RENEW = 16, /* u64 Unix ns, GUEST_ENTROPY_LEN bytes, text sandbox id */
	/*
	 * u64 Unix ns, text default user, text workdir, list env. It may go on with the text of
	 * TRUST, and after that with a list of mounts, without which there are none.
	 */
	FRAME_CONFIGURE = 17,
	FRAME_QUIESCE = 18, /* empty; flush the disk and get ready to be saved */
	FRAME_FREEZE = 20, /* u8 flush the disk too; no command runs until THAW */
	FRAME_THAW = 21, /* empty */

	/*
	 * text user, text cwd, text tag, u8 START_ flags, u16 columns, u16 rows, u64 timeout ms (0:
	 * none), list argv, list env -> STARTED, then STDOUT, STDERR or PTY..., then EXITED.
	 * At the timeout the command is killed, watched or not, and the call ends in ERR_DEADLINE.
	 */
	FRAME_START = 32,
	FRAME_ATTACH = 33, /* process -> as START, from now on */
	FRAME_PROCESSES = 34, /* empty -> PROCESS..., END */
	FRAME_INPUT = 35, /* process, then STDIN or PTY..., END -> OK */
	FRAME_CLOSE_STDIN = 36, /* process -> OK */
	FRAME_SIGNAL = 37, /* process, u8 signal number -> OK */
	FRAME_RESIZE = 38, /* process, u16 columns, u16 rows -> OK */

	FRAME_STARTED = 48, /* u32 pid */
	FRAME_STDIN = 49, /* bytes */
	FRAME_STDOUT = 50, /* bytes */
	FRAME_STDERR = 51, /* bytes */
	FRAME_PTY = 52, /* bytes */
	FRAME_EXITED = 53, /* u8 exit code, u8 signal number (0: it exited) */
	FRAME_PROCESS = 54, /* u32 pid, text tag, text cwd, list argv, list env */

	/*
	 * text user, text path, i64 offset (negative: from the end), u64 length (UINT64_MAX: all)
	 * -> OPENED, DATA..., END
	 */
	FRAME_READ = 64,
	FRAME_WRITE = 65, /* text user, text path, list metadata, then DATA..., END -> ENTRY */
	FRAME_STAT = 66, /* text user, text path -> ENTRY */
	FRAME_MAKE_DIR = 67, /* text user, text path -> ENTRY */
	FRAME_MOVE = 68, /* text user, text from, text to -> ENTRY */
	FRAME_REMOVE = 69, /* text user, text path -> OK */
	FRAME_LIST_DIR = 70, /* text user, text path, u32 depth -> ENTRY..., END */
	FRAME_WATCH = 71, /* text user, text path, u8 WATCH_ flags -> OK once armed, CHANGE... */
	FRAME_WATCHER_NEW = 72, /* as WATCH -> WATCHER */
	FRAME_WATCHER_POLL = 73, /* text id -> CHANGE..., END */
	FRAME_WATCHER_FREE = 74, /* text id -> OK */
	FRAME_SURVEY = 75, /* text user, text path -> DIFFERENCE..., depth first and by name, END */
	/* text user, text path of a directory to make, then (ITEM, DATA...)..., END -> OK */
	FRAME_PLACE = 76,
	/*
	 * text user, text path -> (NODE, DATA...)..., each directory before its entries, END.
	 * Leaves out what guest-init added, and takes the proxy's CA off the disk to do so.
	 */
	FRAME_TREE = 77,
	/* text user, text path of its home, text name -> OK; ERR_CONFLICT if it exists already */
	FRAME_ADD_USER = 78,
	/* text user, text path of a directory to make -> OK, then as workspace_protocol.h says */
	FRAME_WORKSPACE = 79,

	FRAME_OPENED = 80, /* u64 size by stat (0 under /proc), u64 modified Unix ns */
	/*
	 * text absolute path, u32 st_mode (the target's, for a link that resolves), u64 size,
	 * u64 modified Unix ns, text owner, text group, u8 is a link, text link target, list
	 * metadata
	 */
	FRAME_ENTRY = 81,
	FRAME_CHANGE =
		82, /* u8 change_kind, text relative name, u8 has entry, ENTRY's fields if so */
	FRAME_WATCHER = 83, /* text id */
	/*
	 * text path, u32 st_mode in the image, then as it is now: u32 st_mode, u32 uid, u32 gid,
	 * u64 size, u32 CRC-32. A mode is 0 where there is no such file.
	 */
	FRAME_DIFFERENCE = 84,
	/*
	 * text absolute path, u32 st_mode, i64 modified Unix s, text link. A regular file with a
	 * link is another name for that path.
	 */
	FRAME_ITEM = 85,
	/*
	 * text path, u32 st_mode, u32 uid, u32 gid, i64 modified Unix s, u32 and ns, u64 size,
	 * u32 major, u32 minor, text link as in ITEM, u32 count of (text name, u32 length, value)
	 * for its attributes, u32 count of (u64 offset, u64 length) for the DATA that follows
	 */
	FRAME_NODE = 86,

	/* u16 TCP port -> OK; the stream is then that connection, unframed. Closed: ERR_UNAVAILABLE
	 */
	FRAME_DIAL = 96,
	FRAME_METRICS = 97, /* empty -> SAMPLE... (oldest first, the last taken now), END */
	FRAME_LOGS = 98, /* empty -> LOG... (oldest first), END */
	FRAME_VARIABLES = 99, /* empty -> VARIABLE_LIST */
	FRAME_TRUST = 100, /* text PEM certificates -> OK */
	/*
	 * text workdir, list env, text start user, list start argv (empty: none), and
	 * optionally text its workdir -> OK.
	 * The template's defaults, which replace earlier ones and are kept on the disk. A CONFIGURE
	 * with no workdir uses this one, and its env goes over this. The argv starts at once, and
	 * again after the first CONFIGURE of each boot from that disk.
	 */
	FRAME_DEFAULTS = 101,
	/*
	 * empty -> STDOUT with what the start command has written since the last time, if anything,
	 * then EXITED, or END if it still runs. Nothing is kept after QUIESCE.
	 */
	FRAME_START_STATUS = 102,
	/* These three give OK, or ERR_UNAVAILABLE for "not yet". */
	FRAME_FIND_PORT = 103, /* u16 port, on which a TCP or UDP socket listens */
	FRAME_FIND_PROCESS = 104, /* text extended regular expression for its name */
	FRAME_SWEEP = 105, /* empty; kills every process, and gives OK if there was none */

	/*
	 * u64 Unix ms, u32 CPUs, u32 CPU use in hundredths of a percent, then u64 bytes of: memory
	 * used, memory in all, cache, disk used, disk in all
	 */
	FRAME_SAMPLE = 112,
	FRAME_LOG = 113, /* u64 Unix ms, u8 is an error, text */
	FRAME_VARIABLE_LIST = 114, /* list env, as CONFIGURE gave it */

	/* On a mount's stream it is the guest that asks. FUSE's messages are as in linux/fuse.h. */
	FRAME_HOLDS =
		120, /* u64 node ids, one for each open file. It comes first, and has no reply */
	FRAME_FUSE = 121, /* u64 session in which it was first sent, a request -> FUSE_REPLY */
	FRAME_FUSE_REPLY = 122,

	/*
	 * From api to a volume's server, and never to a guest. Each request is: text path, then as
	 * u32s, any of which may be VOLUME_UNSET: uid, gid, mode, force, depth.
	 */
	VOLUME_READ = 256, /* -> VOLUME_ENTRY, DATA..., END */
	VOLUME_WRITE = 257, /* then DATA..., END -> VOLUME_ENTRY */
	VOLUME_LIST = 258, /* -> VOLUME_ENTRY..., END */
	VOLUME_MAKE_DIR = 259, /* -> VOLUME_ENTRY */
	VOLUME_STAT = 260, /* -> VOLUME_ENTRY */
	VOLUME_UPDATE = 261, /* -> VOLUME_ENTRY */
	VOLUME_REMOVE = 262, /* -> OK */
	/*
	 * text path, u32 st_mode, u32 uid, u32 gid, u64 size, i64 Unix ns of access, of
	 * modification and of change, text link target
	 */
	VOLUME_ENTRY = 263,
};

enum { START_STDIN = 1, START_PTY = 2 };
enum { WATCH_RECURSIVE = 1, WATCH_ENTRIES = 2, WATCH_NETWORK_MOUNTS = 4 };
enum change_kind { CHANGE_CREATE = 1, CHANGE_WRITE, CHANGE_REMOVE, CHANGE_RENAME, CHANGE_CHMOD };

struct frame {
	enum frame_type type; /* as sent: it may be none of ours */
	struct reader payload; /* points into the bytes that were parsed */
	size_t len; /* with the header: what to consume afterwards */
};

/* Looks at the front of `in`: 1 for a whole frame, 0 if more must come, -1 if it can never be one.
 */
int frame_parse(const struct buf *in, struct frame *frame, struct error *err);

/* Append the payload between these two, passing the first's result to the second. */
size_t frame_begin(struct buf *out, enum frame_type type);
void frame_end(struct buf *out, size_t begun);

void frame_add(struct buf *out, enum frame_type type, const void *payload, size_t len);
void frame_add_error(struct buf *out, const struct error *err);
/* Turns a FRAME_ERROR into `err` and gives -1. The text is the guest's: any bytes but NUL. */
int frame_fail(const struct frame *frame, struct error *err);
