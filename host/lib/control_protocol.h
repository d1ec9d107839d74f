/*
 * control_protocol.h - the typed messages between api and the supervisor.
 *
 * Each api worker opens a SOCK_SEQPACKET connection through the gate that init gives to both. A
 * message is one struct below, then a tail encoded as in reader.h. Requests may overlap: each gets
 * any number of CONTROL_ITEM replies, then one CONTROL_DONE or CONTROL_FAILED, with its serial.
 * Both programs come from one system image, so these structs need no version.
 */
#pragma once

#include "lib/error.h"

/* What api inherits from init. The plain listener is there only if api is given --plain. */
enum { API_FD_GATE = 3, API_FD_TLS_LISTENER = 4, API_FD_PLAIN_LISTENER = 5 };
/* What the supervisor inherits from init. */
enum { SUPERVISOR_FD_GATE = 3 };

#define CONTROL_TAIL_MAX (128 * KIB)
#define CONTROL_METADATA_MAX (16 * KIB) /* encoded */
#define CONTROL_ENV_MAX (64 * KIB) /* encoded */
#define CONTROL_PAGE_MAX 100
#define CONTROL_PENDING_MAX 512 /* unanswered requests on one connection */

/* Sizes of character arrays, with the NUL. */
#define SANDBOX_ID_SIZE 22 /* 21 of [a-z2-7]: 105 random bits */
#define TOKEN_SIZE 65
#define KEY_SIZE 65
#define NAME_SIZE 129
#define HOST_SIZE 256
#define UUID_SIZE 37

#define SECRETS_MAX 256 /* of one team */
#define SECRET_VALUE_MAX (8 * KIB)
#define SECRET_HOSTS_MAX 32
#define FLOWS_KEPT 2048 /* of one sandbox */

#define ENVD_PORT 49983

enum role { ROLE_NONE, ROLE_READ_ONLY, ROLE_MEMBER, ROLE_ADMINISTRATOR };

/* `request` names the member of the request's union; after the arrow, that of the reply's. */
enum control_op {
	/* With a key of any role. A sandbox of another team is ERR_NOT_FOUND. */
	OP_WHOAMI, /* -> key */
	OP_STATUS, /* -> status */
	OP_TEMPLATE_LIST, /* -> ITEM template... */
	OP_SANDBOX_GET, /* sandbox.id -> sandbox, tail: list metadata; a gate */
	OP_SANDBOX_LIST, /* list, tail: list metadata to match -> ITEM sandbox with its tail...,
			    page */
	OP_SANDBOX_EVENTS, /* sandbox.id -> ITEM event..., oldest first; also after its end */

	/* With a member's key. */
	OP_SANDBOX_CREATE, /* create, tail: list metadata, list env -> as GET */
	OP_SANDBOX_CONNECT, /* sandbox; only lengthens the deadline -> as GET */
	OP_SANDBOX_TIMEOUT, /* sandbox */
	OP_SANDBOX_KILL, /* sandbox.id */

	/* With an administrator's key. */
	OP_TEAM_CREATE, /* team.name, team.quota -> team */
	OP_TEAM_UPDATE, /* team.name (or id), the fields of team.quota that are not QUOTA_KEEP ->
			   team */
	OP_TEAM_DELETE, /* team.name (or id); with its keys. Refused while it has sandboxes */
	OP_TEAM_LIST, /* -> ITEM team... */
	OP_KEY_CREATE, /* new_key -> key, tail: text secret */
	OP_KEY_REVOKE, /* revoke */
	OP_KEY_LIST, /* -> ITEM key... */
	OP_CERTIFICATE_SET, /* tail: text chain PEM, text key PEM; both empty for the appliance's
			       own */

	/*
	 * With no key. All give ERR_NOT_FOUND unless the sandbox is running.
	 * OPEN checks the access token for ENVD_PORT (ERR_UNAUTHENTICATED) and, for another port,
	 * the traffic token if there is one (ERR_FORBIDDEN). What it accepts holds for the
	 * sandbox's life, so api may remember it until the gate hangs up.
	 */
	OP_SANDBOX_PROBE, /* open.id */
	OP_SANDBOX_OPEN, /* open -> sandbox, with only id and mask_host filled in; a gate */
	/*
	 * open.id (may be empty), open.token (the signature), tail: text before, text after -> as
	 * OPEN, for the sandbox whose access token gives that signature between the two texts.
	 * ERR_UNAUTHENTICATED if none does. Failed searches without an id are rate-limited.
	 */
	OP_SANDBOX_OPEN_SIGNED,

	/*
	 * The network. A policy (policy.h) is the rest of a tail. OP_SANDBOX_CREATE's tail may go
	 * on with one, the request. A policy that comes back has no password and no header's value.
	 * Reading takes a key of any role, and changing a member's; a ceiling, an administrator's.
	 */
	OP_NETWORK_GET, /* sandbox.id -> tail: request */
	OP_NETWORK_SET, /* sandbox.id, tail: request, but for its mappings. Done once in force */
	OP_NETWORK_MAP, /* sandbox.id, tail: a request, of which only the mappings count */
	OP_NETWORK_LOG, /* flows -> ITEM flow..., oldest first, page.more; also after its end */
	OP_NETWORK_EXPLAIN, /* explain -> flow */
	/* team.name (or id; empty for the caller's, which alone needs no administrator) */
	OP_POLICY_GET, /* -> revision, tail: ceiling */
	/*
	 * team.revision, tail: ceiling -> as GET, once it is in force. A proxy with no password
	 * keeps the one that it had, if its kind, host, port, user and TLS are as they were.
	 */
	OP_POLICY_SET,
	/*
	 * secret, tail: text value, list metadata, text header, list hosts -> secret, tail: list
	 * metadata, text header, list hosts
	 */
	OP_SECRET_CREATE,
	OP_SECRET_UPDATE, /* as CREATE; secret.name may be an id */
	OP_SECRET_GET, /* secret.name (or id) -> as CREATE */
	OP_SECRET_LIST, /* -> ITEM secret with its tail..., all of them, oldest first */
	OP_SECRET_DELETE, /* secret.name (or id) */
	OP_COUNT
};

/* 0 is no limit. */
#define QUOTA_KEEP UINT64_MAX
struct quota {
	uint64_t sandboxes, vcpus, memory_mib, disk_mib;
	uint64_t lifetime_s; /* of one sandbox */
};

/* A position in the order of start times. A zeroed cursor is the beginning. */
struct control_cursor {
	uint64_t started_ms;
	char id[SANDBOX_ID_SIZE];
};

struct control_request {
	uint32_t op;
	uint32_t serial; /* not 0 */
	char key[KEY_SIZE]; /* as the caller sent it */
	union {
		struct control_create {
			char template[NAME_SIZE]; /* id or name, with an optional :tag */
			uint32_t timeout_s;
			uint8_t private_ports; /* issue a traffic token and require it */
			char mask_host[HOST_SIZE];
			char idempotency_key[HOST_SIZE]; /* may be empty */
			uint8_t body_digest[32]; /* tells a repeat from another request with that
						    key */
		} create;
		struct {
			char id[SANDBOX_ID_SIZE];
			uint32_t timeout_s;
		} sandbox;
		struct control_list {
			uint32_t limit; /* 1 to CONTROL_PAGE_MAX */
			uint8_t ascending;
			char template[NAME_SIZE]; /* may be empty */
			uint64_t started_after_ms;
			struct control_cursor after;
		} list;
		struct {
			char id[SANDBOX_ID_SIZE];
			uint16_t port;
			char token[TOKEN_SIZE];
		} open;
		struct {
			char name[NAME_SIZE];
			struct quota quota;
			uint64_t revision; /* ERR_CONFLICT unless it is the ceiling's, or 0 */
		} team;
		struct {
			char team[NAME_SIZE]; /* name or id; empty for the caller's */
			char name[NAME_SIZE];
			uint32_t role;
			uint64_t expires_ms; /* 0: never */
		} new_key;
		struct {
			char id[UUID_SIZE];
		} revoke;
		struct {
			char id[SANDBOX_ID_SIZE];
			uint64_t after; /* a flow's number, or 0 */
			uint32_t limit; /* 1 to FLOWS_KEPT */
		} flows;
		struct {
			char id[SANDBOX_ID_SIZE];
			char name[HOST_SIZE]; /* a name, an address, or both */
			uint32_t address;
			uint8_t protocol; /* POLICY_TCP and so on */
			uint16_t port;
			char method[16], path[HOST_SIZE]; /* may be empty */
		} explain;
		struct {
			char name[NAME_SIZE];
			uint8_t randomized; /* of CREATE */
			uint8_t keep_metadata, keep_binding; /* of UPDATE */
		} secret;
	};
};

struct control_sandbox {
	char id[SANDBOX_ID_SIZE];
	char template_id[NAME_SIZE], template_name[NAME_SIZE];
	/* Empty in lists and for read-only keys. */
	char access_token[TOKEN_SIZE], traffic_token[TOKEN_SIZE];
	char mask_host[HOST_SIZE];
	uint8_t private_ports;
	uint32_t vcpus, memory_mib, disk_mib;
	uint64_t started_ms, end_ms;
};

struct control_template {
	char id[NAME_SIZE], name[NAME_SIZE], build_id[UUID_SIZE];
	uint32_t vcpus, memory_mib, disk_mib;
	uint64_t created_ms;
};

struct control_event {
	uint64_t time_ms;
	char team[UUID_SIZE];
	char actor[UUID_SIZE]; /* a key's id, or "system" */
	char subject[UUID_SIZE]; /* the id of a sandbox, key, team or template */
	char action[24]; /* such as "sandbox.ended" */
	uint8_t is_fault;
	char detail[176];
};

struct control_team {
	char id[UUID_SIZE], name[NAME_SIZE];
	struct quota quota, used; /* used.lifetime_s is 0 */
	uint64_t created_ms;
};

struct control_key {
	char id[UUID_SIZE], name[NAME_SIZE];
	char team_id[UUID_SIZE], team_name[NAME_SIZE];
	uint32_t role;
	uint64_t created_ms, expires_ms;
};

struct control_status {
	char version[32];
	char problem[240]; /* why no sandbox can start now; empty when ready */
	uint8_t kvm, persistent, clock_synchronized, rescue_shell;
	uint32_t cpus;
	uint32_t sandboxes; /* the caller's team's */
	uint32_t pooled, pool_size;
	uint64_t uptime_s, time_ms;
	uint64_t memory_total_mib, memory_available_mib, disk_total_mib, disk_available_mib;
};

enum flow_kind {
	FLOW_DIRECT, /* the kernel decided it */
	FLOW_INBOUND, /* to a mapped port: `address` is the client's, `port` the guest's */
	FLOW_LOOKUP,
	FLOW_PROXIED, /* a connection through `egress` */
	FLOW_REQUEST, /* an HTTP request on such a connection */
	FLOW_UNRECORDED, /* `count` refusals came too fast to be recorded each */
	FLOW_KIND_COUNT
};

struct control_flow {
	uint64_t number; /* from 1, for each sandbox: a gap shows what is no longer kept */
	uint64_t time_ms;
	uint8_t kind, allowed;
	uint8_t protocol; /* POLICY_TCP and so on; 0 for any other */
	uint16_t port;
	uint32_t address; /* in the host's byte order; 0 if there is none */
	uint32_t count;
	char name[HOST_SIZE];
	char method[16], path[96]; /* without the query. A lookup's method is its type, as "A" */
	char rule[160]; /* the rule that decided, or why else it failed */
	char secrets[64]; /* the names of those that were added */
};

struct control_secret {
	char id[UUID_SIZE], name[NAME_SIZE];
	char placeholder[144]; /* empty for read-only keys */
	uint8_t randomized;
	uint32_t version;
	uint64_t created_ms, updated_ms;
};

enum control_reply_kind {
	CONTROL_DONE,
	CONTROL_ITEM,
	CONTROL_FAILED, /* error */
	/*
	 * Unasked, with serial 0: first on each connection, and again whenever it changes.
	 * identity, tail: text certificate chain PEM, text key PEM, text CA PEM.
	 */
	CONTROL_IDENTITY,
};

/* A gate (see message.h) comes as the reply's descriptor. Its streams lead to GUEST_PORT_CALL. */
struct control_reply {
	uint32_t kind;
	uint32_t serial;
	union {
		struct error error;
		struct control_sandbox sandbox;
		struct control_template template;
		struct control_event event;
		struct control_team team;
		struct control_key key;
		struct control_status status;
		struct control_flow flow;
		struct control_secret secret;
		uint64_t revision; /* of a ceiling: from 1, and new at each change */
		struct {
			uint8_t more;
			struct control_cursor next;
		} page;
		struct {
			char domain[HOST_SIZE]; /* of <port>-<id>.<domain>; may be empty */
			char node_id[9]; /* E2B's clientID */
		} identity;
	};
};
