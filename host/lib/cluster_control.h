/*
 * cluster_control.h - the parts of control_protocol.h that are about clusters (docs/cluster.md).
 */
#pragma once

#include "lib/release.h"

#define NODE_ID_SIZE 9
#define NODES_MAX 2000
#define LABELS_SIZE 256 /* name=value pairs, with commas between */
#define LABELS_KEY "redoubt.labels" /* in a sandbox's metadata: those that its node must have */
#define CLUSTER_SETTINGS_MAX (48 * KIB) /* encoded */

/* A cluster's settings are a list of these texts. Those that were not given are empty. */
enum cluster_setting {
	SETTING_S3_URL,
	SETTING_S3_BUCKET,
	SETTING_S3_REGION,
	SETTING_S3_KEY_ID,
	SETTING_S3_SECRET,
	SETTING_S3_CA,
	SETTING_ETCD_URLS, /* with commas between; empty if the nodes run etcd themselves */
	SETTING_ETCD_CA,
	SETTING_ETCD_CERTIFICATE,
	SETTING_ETCD_KEY,
	SETTING_COUNT
};

/* In a request, 0 is the default, or no change. */
struct cluster_periods {
	uint32_t lost_s; /* of silence, after which a node is lost */
	uint32_t stale_s; /* without etcd, after which a node no longer trusts its keys */
	uint32_t sweep_s; /* between searches of S3 for what nothing uses */
};

struct control_cluster_request {
	char node[NODE_ID_SIZE]; /* of OP_NODE_CHANGE and OP_NODE_REMOVE */
	uint8_t draining; /* a choice */
	uint8_t sets_labels, is_forced;
	uint32_t address; /* of this node, in the host's byte order; 0 if it has but one */
	struct cluster_periods periods;
	char labels[LABELS_SIZE];
};

/* What one node tells another along with a request. It counts for nothing from api. */
struct control_relay {
	uint64_t revision; /* of etcd: the sender knew of every change to the catalogue up to it */
	uint8_t is_chosen; /* to take over the paused sandbox that the request is about */
};

/* A node's first message to one that has dialled it. Its length is that of every reply. */
struct control_greeting {
	uint32_t wire; /* CLUSTER_WIRE */
	uint32_t request_len;
	char node[NODE_ID_SIZE];
};

/*
 * Nodes of different releases speak control_protocol.h to each other. So requests are added only at
 * the end of enum control_op, and fields only where they move no other and where 0 means "as
 * before". Any other change needs a new number here, and nodes that differ in it refuse each other.
 */
#define CLUSTER_WIRE 1

enum node_state {
	NODE_ACTIVE,
	NODE_DRAINING,
	NODE_DRAINED,
	NODE_LEAVING,
	NODE_UNREACHABLE, /* its lease has run out */
	NODE_LOST,
	NODE_STATE_COUNT
};

#define NODE_STATE_NAMES { "active", "draining", "drained", "leaving", "unreachable", "lost" }

struct control_node {
	char id[NODE_ID_SIZE], version[RELEASE_VERSION_SIZE], labels[LABELS_SIZE];
	uint32_t address;
	uint8_t state, is_leader, runs_etcd;
	uint8_t is_ready; /* as it last reported, like all below */
	uint32_t running, paused, pinned, unshared, checkpointed, mapped;
	uint32_t cpus, memory_total_mib, memory_available_mib;
	char problem[160];
};

struct control_cluster {
	char id[NAME_SIZE]; /* empty on an appliance that is in none */
	char node[NODE_ID_SIZE]; /* the one that answers */
	char s3_url[HOST_SIZE], s3_bucket[NAME_SIZE];
	uint8_t has_own_etcd, is_stale;
	struct cluster_periods periods;
	uint64_t revision;
	char problem[240]; /* with etcd, if there is one */
};
