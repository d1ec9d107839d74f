/*
 * network.bpf.c - the programs between sandboxes and the world, as one object that shares its maps.
 * The three for packets are in the two headers; here are those for the host's own sockets, and
 * the one that the supervisor runs to expire flows.
 */
#include "bpf/from_guest.h"
#include "bpf/to_guest.h"

enum { SOCKET_REFUSED, SOCKET_ALLOWED };

/* etcd may dial only etcd. `cluster` also needs S3 and resolvers, which may be anywhere outside. */
INLINE bool cluster_may_dial(const struct bpf_sock_addr *call, __u32 uid)
{
	const __be32 address = call->user_ip4;
	const __u16 port = bpf_ntohs((__be16)call->user_port);
	const __u32 first_byte = bpf_ntohl(address) >> 24;

	if (!first_byte || first_byte == IN_LOOPBACKNET || bpf_ntohl(address) >= INNER_NETWORK)
		return false;
	if (call->protocol == IPPROTO_TCP &&
	    (port == PORT_OF_ETCD_CLIENTS || port == PORT_OF_ETCD_PEERS))
		return true;
	return uid == UID_OF_CLUSTER && (!is_appliance(address) || (call->protocol == IPPROTO_TCP &&
								    port == PORT_OF_CLUSTER));
}

/* Holds a program that works for a team to that team's ceiling. Its uid tells the team. */
INLINE int judge_socket(const struct bpf_sock_addr *call, bool may_answer_guests)
{
	const __u32 uid = (__u32)bpf_get_current_uid_gid(), team = uid - EGRESS_UID_FIRST;
	const __be32 address = call->user_ip4;
	const struct binding *binding;
	const struct guest *guest;

	if (uid == UID_OF_CLUSTER || uid == UID_OF_ETCD)
		return cluster_may_dial(call, uid) ? SOCKET_ALLOWED : SOCKET_REFUSED;
	if (team >= TEAM_NUMBERS)
		return SOCKET_ALLOWED;
	binding = may_answer_guests ? bpf_map_lookup_elem(&bindings, &address) : NULL;
	guest = binding ? bpf_map_lookup_elem(&guests, &binding->ifindex) : NULL;
	if (guest)
		return guest->team == team ? SOCKET_ALLOWED : SOCKET_REFUSED;
	if (is_appliance(address) || ask_table(TABLE_OF_HOST(team), address, (__u8)call->protocol,
					       (__be16)call->user_port) != ROUTE_DIRECT)
		return SOCKET_REFUSED;
	return SOCKET_ALLOWED;
}

int on_connect(struct bpf_sock_addr *call);

SEC("cgroup/connect4")
int on_connect(struct bpf_sock_addr *call)
{
	return judge_socket(call, false);
}

int on_send(struct bpf_sock_addr *call);

SEC("cgroup/sendmsg4")
int on_send(struct bpf_sock_addr *call)
{
	return judge_socket(call, true);
}

/* The host's stack finds no listener for a guest's packet by itself, such as that of `api`. */
int hide_listeners(struct bpf_sk_lookup *lookup);

SEC("sk_lookup")
int hide_listeners(struct bpf_sk_lookup *lookup)
{
	return (bpf_ntohl(lookup->remote_ip4) & PEER_MASK) == PEER_NETWORK ? SK_DROP : SK_PASS;
}

struct sweep {
	__u64 now_ns;
	__u32 left;
};

static long expire_one(__attribute__((unused)) void *map, const struct flow_key *stored,
		       struct flow *flow, struct sweep *sweep)
{
	const struct flow_key key = *stored;
	struct binding *binding = bpf_map_lookup_elem(&bindings, &key.local);

	if (binding && flow->expires_ns > sweep->now_ns)
		sweep->left++;
	else
		flow_delete(binding, &key, flow);
	return 0;
}

/* It is attached to nothing. Gives the number of flows that are left. */
int expire(struct __sk_buff *skb);

SEC("tc")
int expire(__attribute__((unused)) struct __sk_buff *skb)
{
	struct sweep sweep = { bpf_ktime_get_coarse_ns(), 0 };

	bpf_for_each_map_elem(&flows, expire_one, &sweep, 0);
	return (int)sweep.left;
}
