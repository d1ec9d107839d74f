/*
 * builder_protocol.h - what a jailed `builder` asks of the supervisor, for the one build that it
 * runs. A message is a struct below, then a tail as in reader.h, on a blocking SOCK_SEQPACKET
 * socket. It asks one thing at a time, and waits for the reply. Both programs come from one system
 * image, so these structs need no version.
 *
 * A build has a *root*, the image under its next microVM, and at most one microVM.
 */
#pragma once

#include "lib/control_protocol.h"

/*
 * It reads the build's JSON from BUILDER_FD_REQUEST, to its end: E2B's body for starting a build,
 * to which Redoubt adds `exposePorts`, `startFromImage` and a step's `verbatim`. docs/templates.md
 * says what they mean.
 */
enum { BUILDER_FD_LINK = 3, BUILDER_FD_REQUEST = 4 };

#define BUILDER_HASH_SIZE 65 /* 64 hexadecimal digits */
#define BUILDER_USER_SIZE 33
#define BUILDER_MEMORY_MIB 128
#define BUILD_LIFE_HOURS 2

enum builder_op {
	/* level, tail: text of at most BUILD_LOG_LINE_MAX. It has no reply. */
	BUILDER_LOG,

	/*
	 * These three set the root, and give its SHA-256 as `hash`. Unless `is_local` is set, an
	 * image that the team lacks is pulled, and with `force` so is any that a registry has.
	 */
	BUILDER_FROM_IMAGE, /* tail: text reference, user, password -> tail: its configuration */
	BUILDER_FROM_TEMPLATE, /* tail: text name -> tail: its description (template_control.h) */
	BUILDER_FROM_TREE, /* hash, as given to FLATTEN_BEGIN; ERR_NOT_FOUND if it is not cached */

	/*
	 * Ends any microVM and boots another, on the team's network, with root as its default
	 * user -> a gate (message.h) to GUEST_PORT_CALL. With a `hash`, it has the root and the
	 * files that were saved under that; ERR_NOT_FOUND, at once and with nothing changed, if
	 * there are none. Otherwise it has the root and a blank disk.
	 */
	BUILDER_BOOT,
	BUILDER_SAVE_STEP, /* hash. Caches the microVM's files; it runs on, with the same gate */
	BUILDER_OPEN_UPLOAD, /* tail: text the upload's hash -> a file, to read */

	/*
	 * hash -> a stream socket, for one plain tar of the finished tree. Close it, then ask for
	 * FLATTEN_END, which makes that the root; ask for it after a failed write too, to learn
	 * why.
	 */
	BUILDER_FLATTEN_BEGIN,
	BUILDER_FLATTEN_END,

	/* user -> a gate. As BOOT with no hash, but with that default user and the final disk. */
	BUILDER_BOOT_FINAL,

	/* These two end the build, and the builder with it. They have no reply. */
	BUILDER_FINISH, /* tail: the description. Saves the final microVM */
	BUILDER_FAIL, /* step, tail: text why, of at most BUILD_LOG_LINE_MAX */
	BUILDER_OP_COUNT
};

struct builder_request {
	uint32_t op;
	uint8_t level, force, is_local;
	char hash[BUILDER_HASH_SIZE];
	char user[BUILDER_USER_SIZE];
	char step[BUILD_STEP_SIZE];
};

/* Tails are at most CONTROL_TAIL_MAX. */
struct builder_reply {
	uint8_t failed;
	struct error error;
	char hash[BUILDER_HASH_SIZE];
};
