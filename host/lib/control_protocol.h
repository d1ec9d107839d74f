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
enum { API_FD_GATE = 3, API_FD_TLS_LISTENER, API_FD_SBOM, API_FD_CONSOLE, API_FD_PLAIN_LISTENER };
/* What the supervisor inherits from init. */
enum { SUPERVISOR_FD_GATE = 3 };

#define CONTROL_TAIL_MAX (128 * KIB)
#define CONTROL_METADATA_MAX (16 * KIB) /* encoded */
#define CONTROL_ENV_MAX (64 * KIB) /* encoded */
#define CONTROL_PAGE_MAX 100
#define CONTROL_FORKS_MAX 100
#define CHECKPOINTS_MAX 1000 /* of one sandbox */
#define CHECKPOINT_NOW UINT32_MAX /* in place of a checkpoint's number; 0 is where it started */
#define LABEL_SIZE 201
#define CONTROL_PENDING_MAX 4096 /* unanswered requests on one connection */

/* Sizes of character arrays, with the NUL. */
#define SANDBOX_ID_SIZE 22 /* 21 of [a-z2-7]: 105 random bits */
#define TOKEN_SIZE 65
#define KEY_SIZE 65
#define NAME_SIZE 129
#define HOST_SIZE 256
#define UUID_SIZE 37

#define VOLUME_ID_SIZE SANDBOX_ID_SIZE
#define VOLUME_SIZE_MAX_MIB 16777216
#define MOUNT_PATH_MAX 255

#define SECRETS_MAX 256 /* of one team */
#define SECRET_VALUE_MAX (8 * KIB)
#define SECRET_HOSTS_MAX 32
#define FLOWS_KEPT 2048 /* of one sandbox, and again of one team */

#define ENVD_PORT 49983

#include "lib/audit_control.h"
#include "lib/cluster_control.h"
#include "lib/image_control.h"
#include "lib/maintenance_control.h"
#include "lib/sign_in_control.h"
#include "lib/template_control.h"

enum role { ROLE_NONE, ROLE_READ_ONLY, ROLE_MEMBER, ROLE_ADMINISTRATOR };

static inline const char *role_name(enum role role)
{
	static const char *const names[] = { "none", "read-only", "member", "administrator" };

	return names[role <= ROLE_ADMINISTRATOR ? role : ROLE_NONE];
}

/* `request` names the member of the request's union; after the arrow, that of the reply's. */
enum control_op {
	/* With a key of any role. A sandbox of another team is ERR_NOT_FOUND. */
	OP_WHOAMI, /* -> key */
	OP_STATUS, /* -> status; in a cluster, tail: text this node, then text each node */
	OP_SANDBOX_GET, /* sandbox.id -> sandbox, tail: list metadata; a gate */
	OP_SANDBOX_LIST, /* list, tail: list metadata to match -> ITEM sandbox with its tail...,
			    page */
	OP_SANDBOX_EVENTS, /* sandbox.id -> ITEM event..., oldest first; also after its end */

	/* With a member's key. */
	OP_SANDBOX_CREATE, /* create, tail: list metadata, list env, list mounts -> as GET */
	OP_SANDBOX_CONNECT, /* sandbox; resumes it, or only lengthens the deadline -> as GET */
	OP_SANDBOX_TIMEOUT, /* sandbox */
	OP_SANDBOX_KILL, /* sandbox.id */

	/*
	 * Saved state. Listing takes a key of any role, and the rest a member's. Calls on one
	 * sandbox are carried out one at a time, in the order that they came.
	 */
	OP_SANDBOX_PAUSE, /* capture.id, capture.disk_only -> as GET. ERR_CONFLICT if it is paused
			   */
	OP_SANDBOX_FORK, /* fork -> ITEM forked..., `count` of them */
	OP_CHECKPOINT_CREATE, /* checkpoint.id, checkpoint.label -> checkpoint */
	OP_CHECKPOINT_LIST, /* checkpoint.id -> ITEM checkpoint..., oldest first */
	OP_CHECKPOINT_DELETE, /* checkpoint.id, checkpoint.number */
	OP_CHECKPOINT_ROLLBACK, /* checkpoint.id, checkpoint.number -> as GET */
	/*
	 * checkpoint.id, checkpoint.number -> sandbox, with only a new id filled in; a gate. It
	 * leads to a throwaway restore with no network, no volumes and its commands frozen, which
	 * ends with OP_INSPECTION_END or after ten minutes.
	 */
	OP_INSPECTION_BEGIN,
	OP_INSPECTION_END, /* sandbox.id, as BEGIN gave it */
	/* capture -> snapshot. One of the same name is replaced, and keeps its id */
	OP_SNAPSHOT_CREATE,
	OP_SNAPSHOT_LIST, /* -> ITEM snapshot..., all of the team's, oldest first */
	OP_SNAPSHOT_DELETE, /* capture.name, or an id */
	/* These two bring a stream socket, for the file, and are answered once that has passed. */
	OP_SNAPSHOT_EXPORT, /* export */
	OP_SNAPSHOT_IMPORT, /* import -> snapshot, tail: text why its memory was dropped, or "" */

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
	 * With no key. All give ERR_NOT_FOUND unless the sandbox is running, though the two that
	 * open first resume one that has lifecycle.auto_resume.
	 * OPEN checks the access token for ENVD_PORT (ERR_UNAUTHENTICATED) and, for another port,
	 * the traffic token if there is one (ERR_FORBIDDEN). What it accepts holds for the
	 * sandbox's life, so api may remember it until the gate hangs up.
	 */
	OP_SANDBOX_PROBE, /* open.id */
	OP_SANDBOX_OPEN, /* open -> sandbox, with only id, mask_host and lifecycle; a gate */
	/*
	 * open.id (may be empty), open.token (the signature), tail: text before, text after -> as
	 * OPEN, for the sandbox whose access token gives that signature between the two texts.
	 * ERR_UNAUTHENTICATED if none does. Failed searches without an id are rate-limited.
	 */
	OP_SANDBOX_OPEN_SIGNED,
	/* open.id, open.token (the access token), tail: text label. For lifecycle.auto_checkpoints
	 */
	OP_SANDBOX_BEFORE_COMMAND,

	/*
	 * The network. A policy (policy.h) is the rest of a tail. OP_SANDBOX_CREATE's tail may go
	 * on with one, the request. A policy that comes back has no password and no header's value.
	 * Reading takes a key of any role, and changing a member's; a ceiling, an administrator's.
	 */
	OP_NETWORK_GET, /* sandbox.id -> tail: request */
	OP_NETWORK_SET, /* sandbox.id, tail: request, but for its mappings. Done once in force */
	OP_NETWORK_MAP, /* sandbox.id, tail: a request, of which only the mappings count */
	OP_NETWORK_LOG, /* flows -> ITEM flow..., oldest first, page.more; also after its end */
	OP_NETWORK_TEAM_LOG, /* flows, with a team in place of an id -> as LOG */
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

	/*
	 * Volumes. Reading takes a key of any role, and changing a member's. A create's mounts are
	 * a list of name and path in turn. A sandbox that has any is described with a list of them
	 * (guest_protocol.h) after its metadata.
	 */
	OP_VOLUME_CREATE, /* volume.name, volume.size_mib -> volume */
	OP_VOLUME_GET, /* volume.name (or id) -> volume */
	OP_VOLUME_LIST, /* -> ITEM volume..., all of the team's, oldest first */
	OP_VOLUME_DELETE, /* volume.name (or id). Refused while a sandbox has it mounted */
	/*
	 * With no key: volume.name (an id), volume.token -> sandbox, with only the volume's id; a
	 * gate to its server (volume_protocol.h)
	 */
	OP_VOLUME_OPEN,

	/*
	 * Templates and builds (template_control.h). Reading takes a key of any role, and changing
	 * a member's. A template in a reply has a tail that begins with list tags.
	 */
	OP_TEMPLATE_LIST, /* -> ITEM template..., the built-in ones and each ready build, oldest
			     first */
	OP_TEMPLATE_GET, /* template.name -> template, whose tail goes on with its description */
	OP_TEMPLATE_DELETE, /* template.name, with no tag. Its builds in progress fail */
	OP_TEMPLATE_TAG, /* template.name, tail: list tags to put on that build -> template */
	OP_TEMPLATE_UNTAG, /* template.name, tail: list tags */
	OP_BUILD_CREATE, /* template.name and size, tail: list more tags -> template */
	OP_BUILD_START, /* template.name, template.build, tail: JSON (builder_protocol.h) */
	/*
	 * template.name, .build, .log_offset -> ITEM build_line with tail: text..., at most
	 * BUILD_LOG_PAGE_MAX; template, whose tail goes on with text why it failed
	 */
	OP_BUILD_STATUS,
	OP_BUILD_LIST, /* -> ITEM template..., the team's recent builds of any status */
	OP_BUILD_CANCEL, /* template.name, template.build */
	OP_UPLOAD_BEGIN, /* upload -> upload */
	OP_UPLOAD_PUT, /* With no key: upload, and a stream socket. Done once all is stored */

	/*
	 * Registries (registry_entry.h). Listing takes a key of any role, pulling a member's, and
	 * changing an administrator's. An entry that comes back has no password.
	 */
	OP_REGISTRY_SET, /* tail: entry -> tail: entry */
	OP_REGISTRY_LIST, /* -> ITEM with tail: entry... */
	OP_REGISTRY_DELETE, /* tail: text host */
	/*
	 * tail: text reference, text user, text password -> image, tail: list log, its config. It
	 * comes with a stream socket, which gets pull_progress records, and whose end cancels it.
	 */
	OP_REGISTRY_PULL,

	/* Images (image_control.h). Reading takes a key of any role, and changing a member's. */
	OP_IMAGE_LIST, /* -> ITEM image..., one for each of the team's names, oldest first */
	OP_IMAGE_GET, /* image -> image, tail: its config */
	OP_IMAGE_IMPORT, /* image (may be empty), and a stream socket with an archive -> as GET */
	OP_IMAGE_DELETE, /* image */

	/* The audit log (audit_control.h). All but a note take an administrator's key. */
	OP_AUDIT_NOTE, /* note, tail: text detail */
	OP_AUDIT_READ, /* audit -> audit, tail: lines */
	OP_SYSLOG_GET, /* -> syslog, tail: text host, u16 port, text CA, text certificate */
	OP_SYSLOG_SET, /* tail: an entry (syslog_entry.h), or nothing for no server */
	/*
	 * With any key -> ITEM team..., the caller's, or for an administrator all; measured, tail:
	 * text action, u64 count, for each
	 */
	OP_METRICS,
	OP_GAUGES, /* With any key: gauges_after -> tail: each later gauge, oldest first */

	/* The machine (maintenance_control.h), with an administrator's key. */
	OP_UPDATE_GET, /* -> update */
	OP_UPDATE_STAGE, /* a stream socket with a bundle, or none to look on media -> update */
	OP_UPDATE_APPLY, /* update. This, RESTORE and RESET then restart the machine */
	OP_BACKUP, /* a stream socket */
	OP_RESTORE, /* a stream socket, tail: text this machine's recovery key, text the backup's */
	OP_SUPPORT, /* a stream socket */
	OP_CLOCK_SET, /* time_ms */
	OP_RESET, /* tail: text recovery key */

	/* Sign-ins (sign_in_control.h). The secret of one serves as a key in any other request. */
	OP_SIGN_IN, /* With a key of any role. tail: text client's address -> sign_in */
	/* With a sign-in's secret. */
	OP_SIGN_IN_GET, /* -> sign_in */
	OP_SIGN_IN_SWITCH, /* team.name -> sign_in */
	OP_SIGN_OUT,

	/* The sign-in provider (provider_entry.h), with an administrator's key. */
	OP_PROVIDER_GET, /* -> has_secret, tail: entry, with no secret */
	OP_PROVIDER_SET, /* provider.keeps_secret, tail: entry -> as GET */
	OP_PROVIDER_REMOVE,
	/* With no key. */
	OP_PROVIDER_LABEL, /* -> tail: text label, empty if there is no provider */
	/*
	 * tail: text redirect URI -> tail: text proof, text authorization endpoint, text client's
	 * id, text scopes, text state, text nonce, the SHA-256 of the verifier
	 */
	OP_PROVIDER_BEGIN,
	/*
	 * provider.peer, tail: text redirect URI, text state, text code, text issuer (may be
	 * empty), text client's address, text proof -> sign_in
	 */
	OP_PROVIDER_FINISH,

	/*
	 * Clusters (cluster_control.h), with an administrator's key. Settings are a list of texts,
	 * in the order of enum cluster_setting. INIT, JOIN and ABANDON restart the supervisor.
	 */
	OP_CLUSTER_GET, /* -> ITEM node..., cluster */
	OP_CLUSTER_INIT, /* cluster.address, .labels, .periods, tail: settings */
	OP_CLUSTER_SET, /* cluster.periods, tail: settings */
	OP_CLUSTER_INVITE, /* -> revision, which is when it expires; tail: text secret */
	OP_CLUSTER_REDEEM, /* With no key. tail: text secret -> tail: a charter */
	OP_CLUSTER_JOIN, /* cluster.address, .labels, tail: a charter */
	OP_CLUSTER_ABANDON, /* tail: text recovery key */
	OP_NODE_CHANGE, /* cluster.node, .draining, .labels if .sets_labels -> node */
	OP_NODE_REMOVE, /* cluster.node, .is_forced -> node */
	/* From other nodes only. */
	OP_PEER_REPORT, /* as in census.c */
	OP_PEER_VOUCH, /* With a sign-in's secret -> tail: whose it is, sealed */
	OP_PEER_RESUME, /* sandbox.id, .timeout_s, tail: text the pause that it is to undo */
	OP_COUNT
};

/* 0 is no limit. */
#define QUOTA_KEEP UINT64_MAX
struct quota {
	uint64_t sandboxes, vcpus, memory_mib, disk_mib;
	uint64_t lifetime_s; /* of one sandbox */
};

/* How fast guests may read and write their disks. 0 is no limit, and QUOTA_KEEP no change. */
#define DISK_RATE_MAX_MIB_PER_S 1048576
struct disk_rates {
	uint64_t team_mib_per_s, sandbox_mib_per_s;
};

struct control_lifecycle {
	uint8_t auto_pause; /* at the deadline, in place of a kill */
	uint8_t auto_pause_disk_only;
	uint8_t auto_resume; /* on traffic */
	uint32_t standby_s; /* the idle time after which its vCPUs stop; 0: never */
	uint32_t auto_checkpoints; /* take one before each command, and keep this many; 0: none */
};

enum { LIST_RUNNING = 1, LIST_PAUSED = 2 };
enum choice { CHOICE_KEEP, CHOICE_NO, CHOICE_YES };

/* A position in the order of start times. A zeroed cursor is the beginning. */
struct control_cursor {
	uint64_t started_ms;
	char id[SANDBOX_ID_SIZE];
};

struct control_request {
	uint32_t op;
	uint32_t serial; /* not 0 */
	char key[KEY_SIZE]; /* as the caller sent it */
	char node[NODE_ID_SIZE]; /* of a cluster, that it is about; may be empty */
	struct control_relay relay;
	union {
		struct control_cluster_request cluster;
		struct control_create {
			char template[NAME_SIZE]; /* id or name, with an optional :tag */
			uint32_t timeout_s;
			uint8_t private_ports; /* a choice: issue a traffic token and require it */
			char mask_host[HOST_SIZE];
			struct control_lifecycle lifecycle;
			char idempotency_key[HOST_SIZE]; /* may be empty */
			uint8_t body_digest[32]; /* tells a repeat from another request with that
						    key */
		} create;
		struct {
			char id[SANDBOX_ID_SIZE];
			uint32_t timeout_s;
			uint8_t from_disk; /* of CONNECT: boot a paused one, and drop its memory */
			uint8_t only_running; /* of CONNECT: a paused one is not found */
			uint8_t only_paused; /* of CONNECT: a running one is a conflict */
		} sandbox;
		/* Each that names a sandbox has its id first, as `sandbox` does. */
		struct {
			char id[SANDBOX_ID_SIZE];
			uint8_t disk_only;
			uint8_t must_sync; /* of PAUSE: refuse it if the guest does not flush */
			char name[NAME_SIZE]; /* a snapshot's, with an optional :tag; may be empty
					       */
		} capture;
		struct {
			char id[SANDBOX_ID_SIZE];
			uint32_t checkpoint, count, timeout_s;
		} fork;
		struct {
			char id[SANDBOX_ID_SIZE];
			uint32_t number;
			char label[LABEL_SIZE];
		} checkpoint;
		struct {
			char name[NAME_SIZE]; /* or an id */
			uint8_t disk_only, with_image;
		} export;
		struct {
			char name[NAME_SIZE]; /* empty for the one in the file */
		} import;
		struct control_list {
			uint32_t limit; /* 1 to CONTROL_PAGE_MAX */
			uint8_t ascending;
			uint8_t states; /* LIST_RUNNING, LIST_PAUSED, or both */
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
			struct disk_rates disk_rates;
			uint8_t pause_on_shutdown, pause_on_pressure, own_templates; /* choices */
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
			char team[NAME_SIZE]; /* as for OP_POLICY_GET */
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
		struct {
			char name[NAME_SIZE], token[TOKEN_SIZE];
			uint32_t size_mib;
		} volume;
		struct control_template_request template;
		struct control_image_request image;
		struct control_upload upload;
		struct control_audit_page audit;
		struct control_update_order update;
		struct {
			uint8_t keeps_secret; /* if the issuer and the client are as they were */
			uint32_t peer; /* the same for all requests from one address */
		} provider;
		uint64_t time_ms;
		uint64_t gauges_after; /* a time, in ms */
		struct {
			uint32_t kind; /* an audit_note */
			char subject[SANDBOX_ID_SIZE]; /* a sandbox or a volume; may be empty */
			char key[KEY_SIZE]; /* that the request had, good or not; may be empty */
		} note;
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
	uint64_t started_ms, end_ms; /* a paused one's end is when it was paused */
	struct control_lifecycle lifecycle;
	uint8_t paused, standby;
	uint8_t resumed; /* by this very request */
	/* Of a paused one. */
	uint8_t disk_only, disk_synced;
	uint64_t expires_ms; /* 0: it is kept until it is killed */
	char node[NODE_ID_SIZE]; /* E2B's clientID */
};

struct control_checkpoint {
	uint32_t number, parent; /* 0 is its own parent */
	uint64_t time_ms, stored_mib;
	uint8_t automatic;
	uint8_t is_head; /* the sandbox has run on from this one */
	char label[LABEL_SIZE];
};

struct control_snapshot {
	char id[NAME_SIZE];
	char name[NAME_SIZE]; /* with its :tag; may be empty */
	char sandbox[SANDBOX_ID_SIZE]; /* that it was taken of; empty if it was imported */
	uint32_t vcpus, memory_mib, disk_mib;
	uint8_t disk_only, disk_synced;
	uint64_t created_ms, stored_mib;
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
	struct disk_rates disk_rates;
	uint8_t pause_on_shutdown, pause_on_pressure, own_templates;
	uint64_t copies_mib; /* the memory that its own copies of templates take */
	uint64_t created_ms;
};

struct control_key {
	char id[UUID_SIZE], name[NAME_SIZE];
	char team_id[UUID_SIZE], team_name[NAME_SIZE];
	uint32_t role;
	uint64_t created_ms, expires_ms;
};

/* How far the appliance has gone to find memory. Each step includes those before it. */
enum pressure { PRESSURE_NONE, PRESSURE_POOLS, PRESSURE_RECLAIM, PRESSURE_REFUSE, PRESSURE_EVICT };

static inline const char *pressure_name(enum pressure step)
{
	static const char *const names[] = { "none", "pools", "reclaiming", "refusing",
					     "evicting" };

	return names[MIN(step, PRESSURE_EVICT)];
}

struct control_status {
	char version[32];
	char problem[240]; /* why no sandbox can start now; empty when ready */
	uint8_t kvm, persistent, clock_synchronized, rescue_shell;
	uint8_t installed, secure_boot, tpm, sealed;
	uint8_t smt, pressure;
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

#define FLOW_KIND_NAMES { "direct", "inbound", "lookup", "proxied", "request", "unrecorded" }

struct control_flow {
	uint64_t number; /* from 1, in each log: a gap shows what is no longer kept */
	uint64_t time_ms;
	char sandbox[SANDBOX_ID_SIZE]; /* only in a team's log */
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

struct control_volume {
	char id[VOLUME_ID_SIZE], name[NAME_SIZE];
	char token[TOKEN_SIZE]; /* empty in lists and for read-only keys */
	uint32_t size_mib;
	uint64_t created_ms;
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
	/* Only to other nodes. */
	CONTROL_GREETING, /* greeting, in place of the identity */
	CONTROL_ELSEWHERE, /* error: nothing was done, and another node may be asked */
};

/* A gate (see message.h) comes as the reply's descriptor. Its streams lead to GUEST_PORT_CALL. */
struct control_reply {
	uint32_t kind;
	uint32_t serial;
	union {
		struct error error;
		struct control_sandbox sandbox;
		struct {
			struct control_sandbox sandbox; /* its id is empty if it failed */
			struct error error;
		} forked;
		struct control_checkpoint checkpoint;
		struct control_snapshot snapshot;
		struct control_template template;
		struct control_image image;
		struct control_build_line build_line;
		struct control_upload upload;
		struct control_event event;
		struct control_team team;
		struct control_key key;
		struct control_status status;
		struct control_flow flow;
		struct control_secret secret;
		struct control_volume volume;
		struct control_audit_page audit;
		struct control_syslog syslog;
		struct control_update update;
		struct control_sign_in sign_in;
		struct control_greeting greeting;
		struct control_node node;
		struct control_cluster cluster;
		uint8_t has_secret; /* of a provider */
		struct {
			struct control_status status;
			struct control_metrics metrics;
		} measured;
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
