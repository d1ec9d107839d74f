/*
 * template_control.h - what the requests on templates and builds carry. See control_protocol.h,
 * which includes it.
 *
 * A template is a name and an id. It has builds, and each tag names one of them. A build that is
 * ready lasts until it has no tag. Any other is known only to the running supervisor.
 */
#pragma once

#define TEMPLATE_TAGS_MAX 32 /* in one request, and of one build */
#define TEMPLATE_DEFAULT_DISK_MIB 8192
#define BUILD_LOG_LINE_MAX (4 * KIB)
#define BUILD_LOG_PAGE_MAX 100
#define BUILD_STEP_SIZE 12
#define UPLOAD_HASH_SIZE 129 /* opaque: letters, digits, - and _ */
#define UPLOAD_MAX_MIB 8192

/*
 * Of every template but `base`. It takes the sandbox's traffic token, which is always issued, or
 * its access token.
 */
#define INTERPRETER_PORT 49999

enum build_status { BUILD_WAITING, BUILD_BUILDING, BUILD_READY, BUILD_ERROR };
enum build_level { BUILD_DEBUG, BUILD_INFO, BUILD_WARN, BUILD_FAULT, BUILD_LEVEL_COUNT };

struct control_template_request {
	char name[NAME_SIZE]; /* or an id, with an optional :tag */
	char build[UUID_SIZE];
	uint32_t vcpus, memory_mib, disk_mib; /* of BUILD_CREATE; 0 for the default */
	uint32_t log_offset; /* of BUILD_STATUS: how many lines to skip */
};

struct control_upload {
	char template[NAME_SIZE], hash[UPLOAD_HASH_SIZE]; /* of BEGIN */
	char token[TOKEN_SIZE]; /* of PUT, and of BEGIN's reply: good for an hour */
	uint64_t len; /* of PUT */
	uint8_t present; /* of BEGIN's reply. A token comes even so, for a forced upload */
};

/* One build of a template. */
struct control_template {
	char id[NAME_SIZE], name[NAME_SIZE], build_id[UUID_SIZE];
	uint32_t vcpus, memory_mib, disk_mib;
	uint64_t created_ms, stored_mib;
	uint8_t is_builtin;
	uint8_t status; /* a built-in one is BUILD_BUILDING while it is being warmed */
	uint32_t log_lines;
	char failed_step[BUILD_STEP_SIZE]; /* "base", "finalize", a number from 1, or empty */
};

struct control_build_line {
	uint64_t time_ms;
	uint8_t level;
};

/*
 * A build's *description* is written by `builder` and kept unread by the supervisor:
 *
 *   u32 version, 1
 *   text user, text working directory, list variables, list entrypoint, list cmd, list ports
 *   text start command, text ready command, text what it was built from
 *   text the user of those two commands; root if it is absent
 *   text their directory, list the ports that stand for a ready command; both may be absent
 *
 * The second line is laid out as an image's configuration is.
 */
#define DESCRIPTION_VERSION 1
#define DESCRIPTION_MAX (96 * KIB)
