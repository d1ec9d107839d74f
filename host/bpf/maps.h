/*
 * maps.h - the maps, and the questions that every program asks of them.
 */
#pragma once

#include <linux/bpf.h>
#include <linux/in.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#include "bpf/layout.h"

#define INLINE static __always_inline
#define SECOND_NS 1000000000ULL

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declared, not evaluated */
#define MAP(name, kind, key_type, value_type, size, flags) \
	struct {                                           \
		__uint(type, BPF_MAP_TYPE_##kind);         \
		__type(key, key_type);                     \
		__type(value, value_type);                 \
		__uint(max_entries, size);                 \
		__uint(map_flags, flags);                  \
	} name SEC(".maps")
/* NOLINTEND(bugprone-macro-parentheses) */

/* A datagram whose first fragment has passed. `peer` is 0 for one from outside. */
struct fragment_key {
	__be32 peer, source, destination;
	__be16 id;
	__u16 protocol;
};

struct fragment {
	__be32 address; /* its new source; or, from outside, the peer address that it is for */
	__be16 id;
	__u32 epoch;
	__u64 expires_ns;
};

MAP(guests, HASH, __u32, struct guest, BINDINGS_MAX, BPF_F_NO_PREALLOC);
MAP(bindings, HASH, __be32, struct binding, BINDINGS_MAX, BPF_F_NO_PREALLOC);
MAP(tables, HASH, __u32, struct policy_table, BINDINGS_MAX + 2 * TEAM_NUMBERS, BPF_F_NO_PREALLOC);
MAP(flows, HASH, struct flow_key, struct flow, FLOW_ENTRIES_MAX, BPF_F_NO_PREALLOC);
MAP(replies, HASH, struct flow_key, struct flow_key, FLOW_ENTRIES_MAX, BPF_F_NO_PREALLOC);
MAP(fragments, LRU_HASH, struct fragment_key, struct fragment, 4096, 0);
MAP(mappings, HASH, struct mapping_key, struct mapping, 65536, BPF_F_NO_PREALLOC);
MAP(routes, LPM_TRIE, struct route_key, struct route, ROUTES_MAX, BPF_F_NO_PREALLOC);
/* The addresses of a cluster's nodes. The values mean nothing. */
MAP(nodes, HASH, __be32, __u8, NODE_ADDRESSES_MAX, BPF_F_NO_PREALLOC);
MAP(reserved, ARRAY, __u32, struct reserved, 1, 0);
/* Holds a socket of the supervisor's. The kernel takes it out when the supervisor dies. */
MAP(heartbeat, SOCKMAP, __u32, __u64, 1, 0);

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 20);
} records SEC(".maps");

/* Not static, so that the verifier walks its loop once. Arguments are in the host's byte order. */
int table_route(__u32 key, __u32 address, __u32 protocol, __u32 port);

__noinline int table_route(__u32 key, __u32 address, __u32 protocol, __u32 port)
{
	const struct policy_table *table = bpf_map_lookup_elem(&tables, &key);
	int route = ROUTE_DENY;

	if (!table)
		return ROUTE_DENY;
	for (__u32 i = 0; i < POLICY_ENTRIES_MAX && i < table->count; i++) {
		if (policy_entry_matches(&table->entries[i], address, protocol, port)) {
			route = table->entries[i].route;
			break;
		}
	}
	/* A table that was replaced meanwhile may have had its memory given to another. */
	return bpf_map_lookup_elem(&tables, &key) == table ? route : -1;
}

INLINE int ask_table(__u32 key, __be32 address, __u8 protocol, __be16 port)
{
	const __u32 kind = protocol == IPPROTO_TCP   ? POLICY_TCP
			   : protocol == IPPROTO_UDP ? POLICY_UDP
						     : POLICY_ICMP;
	int route = table_route(key, bpf_ntohl(address), kind, bpf_ntohs(port));

	if (route < 0)
		route = table_route(key, bpf_ntohl(address), kind, bpf_ntohs(port));
	return route < 0 ? ROUTE_DENY : route;
}

INLINE const struct route *route_to(__be32 address)
{
	const struct route_key key = { 32, address };

	return bpf_map_lookup_elem(&routes, &key);
}

/* A cluster is one appliance. */
INLINE bool is_appliance(__be32 address)
{
	const struct route *route = route_to(address);

	return bpf_ntohl(address) >> 24 == IN_LOOPBACKNET || (route && !route->ifindex) ||
	       bpf_map_lookup_elem(&nodes, &address);
}

INLINE bool supervisor_lives(void)
{
	const __u32 first = 0;
	struct bpf_sock *socket = bpf_map_lookup_elem(&heartbeat, &first);

	if (!socket)
		return false;
	bpf_sk_release(socket);
	return true;
}
