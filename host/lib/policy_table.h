/*
 * policy_table.h - a layer of policy as the kernel holds it: entries, of which the first that
 * matches decides. The BPF programs and host/lib both include this.
 */
#pragma once

#include <linux/types.h>

#define POLICY_RULES_MAX 128 /* in each of a layer's two lists */
#define POLICY_ENTRIES_MAX (4 * POLICY_RULES_MAX + 32)

enum { POLICY_TCP = 1, POLICY_UDP = 2, POLICY_ICMP = 4, POLICY_ANY_PROTOCOL = 7 };

/* Of two layers' routes, the lower holds. */
enum policy_route { ROUTE_DENY, ROUTE_PROXY, ROUTE_DIRECT };

struct policy_entry {
	__u32 network, mask;
	__u16 port_first, port_last;
	__u8 protocols;
	__u8 route;
	__u16 unused;
};

struct policy_table {
	__u32 count;
	struct policy_entry entries[POLICY_ENTRIES_MAX];
};

static inline int policy_entry_matches(const struct policy_entry *entry, __u32 address,
				       __u8 protocol, __u16 port)
{
	return (address & entry->mask) == entry->network && (entry->protocols & protocol) &&
	       port >= entry->port_first && port <= entry->port_last;
}
