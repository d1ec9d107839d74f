/*
 * layout.h - the keys and values of the maps, shared by the BPF programs and the supervisor.
 * Addresses and ports are in network byte order, except in policy tables.
 */
#pragma once

#include "lib/policy_table.h"

/* In the host's byte order. Nothing outside can have an address in 240/4. */
#define LINK_GUEST 0xa9fe0015U
#define LINK_GATEWAY 0xa9fe0016U
#define INNER_NETWORK 0xf0000000U
#define INNER_PREFIX_LEN 4
#define LISTENER_NETWORK INNER_NETWORK /* plus a team's number */
#define PEER_NETWORK 0xf8000000U
#define PEER_MASK 0xfc000000U
#define LISTENER_PORT 53

#define PROXY_MARK 0x5244 /* has the host take a packet as its own, whatever its address */
#define EGRESS_UID_FIRST 50000 /* plus a team's number */
#define TEAM_NUMBERS 1024
#define BINDINGS_MAX 16384
#define FLOW_ENTRIES_MAX 131072
#define ROUTES_MAX 1024

/* As in lib/jail.h and lib/cluster_protocol.h, which these programs cannot include. */
#define UID_OF_CLUSTER 101
#define UID_OF_ETCD 102
#define PORT_OF_CLUSTER 7443
#define PORT_OF_ETCD_CLIENTS 2379
#define PORT_OF_ETCD_PEERS 2380
#define NODE_ADDRESSES_MAX 2000

/* The host's own connections take ports below these. */
#define NAT_PORT_FIRST 45000
#define NAT_PORT_COUNT (65536 - NAT_PORT_FIRST)
/* It fits a path of 1,280 bytes, so TCP gets through tunnels whose ICMP is lost. */
#define MSS_MAX 1240

/* Keys of `tables`. That of a sandbox's request is its peer address, in the host's byte order. */
#define TABLE_OF_CEILING(team) (team)
#define TABLE_OF_HOST(team) (TEAM_NUMBERS + (team))

/* `guests`, by a TAP's index. Only the supervisor writes it. A TAP that has none drops all. */
struct guest {
	__u32 ifindex;
	__be32 peer;
	__u32 team;
	__u32 epoch; /* changes with either layer of policy: each flow is then judged again */
	__u32 narrowed; /* it has a table of its own */
	__u32 flows_max;
	__u64 bytes_per_s;
	char id[24];
};

/* `bindings`, by peer address: what the programs count. A time is when a budget is whole again. */
struct binding {
	__u32 ifindex;
	__u32 open_flows, entries; /* a closed flow keeps its entry for a while */
	__u32 unrecorded;
	__u64 sent_ns, received_ns, allowed_ns, refused_ns;
};

/* Of `flows`, where `local` is the peer address; of `replies`, where it is the host's. */
struct flow_key {
	__be32 local, remote;
	__be16 local_port, remote_port; /* an echo's identifier is its local port */
	__u32 protocol;
};

enum { FLOW_ANSWERED = 1, FLOW_GUEST_DONE = 2, FLOW_REMOTE_DONE = 4, FLOW_MAPPED = 8 };

struct flow {
	__be32 host;
	__be16 host_port;
	__u16 unused;
	__u32 epoch, flags;
	__u32 open; /* 1 while it counts among the open flows */
	__u64 expires_ns;
};

struct mapping_key {
	__be16 port;
	__u16 protocol;
};

struct mapping {
	__be32 peer;
	__be16 guest_port;
	__u16 unused;
};

struct route_key {
	__u32 prefix_len;
	__be32 network;
};

/* With no interface, the address is the appliance's own, or a broadcast. */
struct route {
	__u32 ifindex;
	__be32 source;
	__u32 mtu;
};

/* The one value of `reserved`: ports of the appliance's own listeners. */
struct reserved {
	__be16 ports[2];
};

enum outcome {
	OUTCOME_ALLOWED,
	OUTCOME_POLICY,
	OUTCOME_APPLIANCE,
	OUTCOME_SPOOFED,
	OUTCOME_UNSUPPORTED,
	OUTCOME_NO_ROUTE,
	OUTCOME_FLOW_LIMIT,
	OUTCOME_RATE_LIMIT,
	OUTCOME_TABLE_FULL,
	OUTCOME_NO_PROXY,
	OUTCOME_POLICY_CHANGED,
	OUTCOME_COUNT
};

/* In the ring `records`. */
struct flow_record {
	__be32 peer, remote;
	__be16 port;
	__u8 protocol; /* IPPROTO_ */
	__u8 outcome, inbound;
	__u32 unrecorded; /* the binding's count */
};
