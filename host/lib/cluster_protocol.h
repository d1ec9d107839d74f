/*
 * cluster_protocol.h - how the supervisor starts `cluster`, and what it asks of it.
 *
 * `cluster` knows nothing of teams or sandboxes. It keeps sealed values in etcd, keeps objects in
 * S3, and carries Unix sockets, with the sockets that pass through them, to other nodes.
 */
#pragma once

#include "lib/buf.h"
#include "lib/error.h"

#define CLUSTER_PORT 7443
#define ETCD_CLIENT_PORT 2379
#define ETCD_PEER_PORT 2380

/* All that it can reach but the network. */
enum {
	CLUSTER_FD_ORDERS = 3, /* SOCK_SEQPACKET: struct cluster_order */
	CLUSTER_FD_PEERS, /* a gate to the supervisor, for nodes that dial this one */
	CLUSTER_FD_LISTENER, /* on CLUSTER_PORT */
	/*
	 * A file: text cluster's id, u64 lease, u32 its seconds; then text CA, text certificate
	 * chain, text key, first the node's own and again for etcd.
	 */
	CLUSTER_FD_SETUP,
	CLUSTER_FD_ROOTS, /* the public roots */
	CLUSTER_FD_RESOLVERS, /* the first of POLICY_RESOLVERS_MAX that are its to replace */
};

enum cluster_op {
	CLUSTER_AIM = 1, /* tail: text etcd's URLs, with commas between; u32 resolver... */
	/*
	 * Whom to trust. tail: u64 the revision that this is of, u64 one at which this node was a
	 * member or 0, text the CAs of etcd's members or "" for no change; then the SHA-256 of each
	 * node's CA, as PEM. A connection with any other node is cut.
	 */
	CLUSTER_ROLL,
	/*
	 * With a SOCK_SEQPACKET socket, which it joins to the supervisor at `address`. If it
	 * cannot, the one message on that socket is a struct error: ERR_FORBIDDEN if that node
	 * knows that this one has been removed.
	 */
	CLUSTER_DIAL,

	/* Each of the rest comes with a stream, for frames: one that asks, and one that answers. */
	CLUSTER_BEAT, /* renews the lease, or takes it anew */
	CLUSTER_HEAD, /* -> u64 the revision of the last commit, by a linearizable read */
	CLUSTER_COMMIT, /* steps -> u64 revision. ERR_CONFLICT if a guard does not hold */
	CLUSTER_FOLLOW, /* u64 the last revision that is known -> news, for as long as it is read */
	/* u8 member_op, u64 id, text peer URL -> u64 id, text peer URL, u8 is a learner... */
	CLUSTER_MEMBERS,
	/*
	 * text URL, bucket, region, key id, secret, CA; OBJECT_KEY_LEN bytes. Then any number of
	 * frames that each begin with an object_op, and are answered.
	 */
	CLUSTER_STORE,
	CLUSTER_OP_COUNT
};

#define CLUSTER_ORDER_MAX (96 * KIB) /* with its tail */

struct cluster_order {
	uint32_t op, address;
};

/* A step is one of these in a u8, text key, u64 revision, u32 length, a value. */
enum cluster_step {
	STEP_GUARD = 1, /* the key was last changed at that revision; 0: it does not exist */
	STEP_REQUIRE, /* it exists, and was last changed after that revision */
	STEP_PUT,
	STEP_PUT_LEASED, /* it goes when this node's lease does */
	STEP_DELETE,
};

/* etcd takes 128 guards, 128 changes and 1.5 MiB, unless it is told otherwise. */
#define CLUSTER_STEPS_MAX 120
#define CLUSTER_COMMIT_MAX MIB
#define CLUSTER_KEY_SIZE 64
#define CLUSTER_HEAD_KEY "head" /* every commit changes it */

/*
 * News is u8 flags, u64 revision, then steps that put or delete, each with its own revision. It may
 * be applied once NEWS_ENDS has come: no commit is then split.
 */
enum { NEWS_BEGINS_WHOLE = 1 /* all keys that exist follow */, NEWS_ENDS = 2 };

enum member_op { MEMBER_LIST, MEMBER_ADD_LEARNER, MEMBER_PROMOTE, MEMBER_REMOVE };

enum object_op {
	OBJECT_PUT = 1, /* text name, the bytes */
	OBJECT_GET, /* text name -> the bytes */
	OBJECT_DELETE, /* text name */
	OBJECT_LIST, /* text a name, or "" -> text name..., some of those after it; none at the end
		      */
};

#define OBJECT_KEY_LEN 32
#define OBJECT_NAME_SIZE 128 /* of a-z, 0-9, - and / */
#define OBJECT_MAX (8 * MIB + 64 * KIB)
#define CLUSTER_FRAME_MAX (64 * MIB)

struct step {
	enum cluster_step type;
	const char *key;
	uint64_t revision;
	struct reader value;
};

void step_add(struct buf *steps, struct step step);
/* False at the end, or if `steps` is bad. */
bool step_next(struct reader *steps, struct step *step);

/* These block. A frame is a u32 length, a u8 that is 1 for a struct error, and the content. */
int cluster_send(int fd, struct reader content, struct error *err);
void cluster_send_error(int fd, const struct error *failure);
/* Replaces `content`. The end of the stream is ERR_UNAVAILABLE. */
int cluster_receive(int fd, struct buf *content, struct error *err);
