/*
 * from_guest.h - all that a guest sends. It is refused, given to the team's `egress`, or sent out
 * under the host's address. Trusts: only the TAP that it came from.
 */
#pragma once

#include <linux/if_packet.h>

#include "bpf/answer.h"
#include "bpf/flow.h"

INLINE int refuse(struct __sk_buff *skb, const struct packet *packet, const struct owner *owner,
		  const struct flow_key *key, enum outcome outcome)
{
	record_refusal(owner, key, false, outcome);
	return answer_refusal(skb, packet);
}

/* The connection that `egress` already has for this packet, or NULL. hide_listeners() sees to it
 * that it is no listener. */
INLINE struct bpf_sock *proxied_connection(struct __sk_buff *skb, const struct flow_key *key)
{
	struct bpf_sock_tuple tuple = { .ipv4 = { key->local, key->remote, key->local_port,
						  key->remote_port } };

	return bpf_skc_lookup_tcp(skb, &tuple, sizeof(tuple.ipv4), BPF_F_CURRENT_NETNS, 0);
}

INLINE struct bpf_sock *team_listener(struct __sk_buff *skb, __u32 team, const struct flow_key *key)
{
	const __be32 address = bpf_htonl(LISTENER_NETWORK + team);
	struct bpf_sock_tuple tuple = { .ipv4 = { 0, address, 0, bpf_htons(LISTENER_PORT) } };
	struct bpf_sock *socket =
		key->protocol == IPPROTO_TCP
			? bpf_sk_lookup_tcp(skb, &tuple, sizeof(tuple.ipv4), BPF_F_CURRENT_NETNS, 0)
			: bpf_sk_lookup_udp(skb, &tuple, sizeof(tuple.ipv4), BPF_F_CURRENT_NETNS,
					    0);

	if (socket && socket->src_ip4 != address) {
		bpf_sk_release(socket);
		return NULL;
	}
	return socket;
}

/* The one way into the host's own stack. The packet is tied to a socket, and can reach no other. */
INLINE int hand_over(struct __sk_buff *skb, const struct packet *packet, const struct flow_key *key,
		     struct bpf_sock *socket)
{
	const bool tied = !packet->fragmented && /* reassembly would untie it */
			  set_address(skb, packet, SOURCE, key->local) &&
			  bpf_skb_change_type(skb, PACKET_HOST) == 0 &&
			  bpf_sk_assign(skb, socket, 0) == 0;

	bpf_sk_release(socket);
	skb->mark = PROXY_MARK;
	return tied ? TCX_PASS : TCX_DROP;
}

INLINE int to_listener(struct __sk_buff *skb, const struct packet *packet,
		       const struct owner *owner, const struct flow_key *key)
{
	struct bpf_sock *socket = team_listener(skb, owner->guest.team, key);

	return socket ? hand_over(skb, packet, key, socket)
		      : refuse(skb, packet, owner, key, OUTCOME_NO_PROXY);
}

INLINE int to_gateway(struct __sk_buff *skb, const struct packet *packet, const struct owner *owner,
		      const struct flow_key *key)
{
	if (packet->fragmented)
		return refuse(skb, packet, owner, key, OUTCOME_UNSUPPORTED);
	if (key->protocol == IPPROTO_ICMP)
		return answer_ping(skb, packet);
	if (key->remote_port == bpf_htons(LISTENER_PORT))
		return to_listener(skb, packet, owner, key);
	return refuse(skb, packet, owner, key, OUTCOME_APPLIANCE);
}

INLINE int send_fragment(struct __sk_buff *skb, const struct packet *packet,
			 const struct owner *owner)
{
	const struct fragment_key key = fragment_key(owner->guest.peer, packet);
	const struct fragment *first = bpf_map_lookup_elem(&fragments, &key);
	const struct route *route = route_to(packet->ip.daddr);

	if (!first || !fragment_is_current(owner, first) || !route || !route->ifindex ||
	    !set_address(skb, packet, SOURCE, first->address) || !set_id(skb, packet, first->id))
		return TCX_DROP;
	return (int)bpf_redirect_neigh(route->ifindex, NULL, 0, 0);
}

INLINE int send_out(struct __sk_buff *skb, const struct packet *packet, const struct owner *owner,
		    struct flow *flow)
{
	const struct route *route = route_to(packet->ip.daddr);
	const __u32 headers_len = sizeof(packet->ip) + (packet->tcp.words >> 4) * 4UL;

	if (!route || !route->ifindex)
		return answer_refusal(skb, packet);
	if ((skb->gso_size ? headers_len + skb->gso_size : skb->len - IP_AT) > route->mtu)
		return answer_unreachable(skb, packet, UNREACHABLE_TOO_BIG, (__u16)route->mtu);
	flow_track(owner, flow, packet, FLOW_GUEST_DONE);
	if (packet->fragmented) {
		/* With an identifier of its own choosing, a guest could add to another's datagram.
		 */
		const struct fragment_key key = fragment_key(owner->guest.peer, packet);
		const __be16 id = (__be16)bpf_get_prandom_u32();

		if (!fragment_expect(owner, &key, flow->host, id) || !set_id(skb, packet, id))
			return TCX_DROP;
	}
	if (!set_address(skb, packet, SOURCE, flow->host) ||
	    !set_port(skb, packet, SOURCE, flow->host_port) || !clamp_mss(skb, packet, route->mtu))
		return TCX_DROP;
	return (int)bpf_redirect_neigh(route->ifindex, NULL, 0, 0);
}

INLINE enum outcome open_direct(const struct owner *owner, const struct flow_key *key)
{
	const struct route *route = route_to(key->remote);
	struct flow flow = { 0 };

	if (!route)
		return OUTCOME_NO_ROUTE;
	flow.host = route->source;
	return flow_open(owner, key, &flow);
}

/* A listener gets even a segment that opens nothing: it may bring back a SYN cookie. */
INLINE int send_first(struct __sk_buff *skb, const struct packet *packet, const struct owner *owner,
		      const struct flow_key *key)
{
	enum outcome outcome = OUTCOME_POLICY;
	struct flow *flow;
	int route;

	if (key->remote == bpf_htonl(LINK_GATEWAY))
		return to_gateway(skb, packet, owner, key);
	if (is_appliance(key->remote))
		return refuse(skb, packet, owner, key, OUTCOME_APPLIANCE);
	route = flow_route(&owner->guest, key);
	if (route == ROUTE_PROXY && key->protocol == IPPROTO_TCP)
		return to_listener(skb, packet, owner, key);
	if (!packet_opens(packet))
		return answer_refusal(skb, packet);
	if (route == ROUTE_DIRECT)
		outcome = open_direct(owner, key);
	if (outcome != OUTCOME_ALLOWED)
		return refuse(skb, packet, owner, key, outcome);
	flow = bpf_map_lookup_elem(&flows, key);
	return flow ? send_out(skb, packet, owner, flow) : TCX_DROP;
}

INLINE int send(struct __sk_buff *skb, const struct packet *packet, const struct owner *owner,
		const struct flow_key *key)
{
	struct flow *flow = bpf_map_lookup_elem(&flows, key);
	struct bpf_sock *socket;

	if (flow && (flow->open || !packet_opens(packet)))
		return flow_survives(owner, key, flow) ? send_out(skb, packet, owner, flow)
						       : answer_refusal(skb, packet);
	if (flow)
		flow_delete(owner->binding, key, flow);
	socket = key->protocol == IPPROTO_TCP ? proxied_connection(skb, key) : NULL;
	return socket ? hand_over(skb, packet, key, socket) : send_first(skb, packet, owner, key);
}

INLINE bool is_from_guest(struct __sk_buff *skb, const struct packet *packet)
{
	const __u8 expected[] = { GUEST_MAC };
	__u8 mac[ETH_ALEN], difference = 0;

	if (bpf_skb_load_bytes(skb, ETH_ALEN, mac, sizeof(mac)) < 0)
		return false;
	for (int i = 0; i < ETH_ALEN; i++)
		difference |= mac[i] ^ expected[i];
	return !difference && packet->ip.saddr == bpf_htonl(LINK_GUEST);
}

int from_guest(struct __sk_buff *skb);

SEC("tc")
int from_guest(struct __sk_buff *skb)
{
	struct packet packet = { 0 };
	struct flow_key key;
	struct owner owner;
	bool sound;

	if (!owner_of_tap(skb->ifindex, &owner) || skb->vlan_present)
		return TCX_DROP;
	if (skb->protocol == bpf_htons(ETH_P_ARP))
		return answer_arp(skb);
	sound = skb->protocol == bpf_htons(ETH_P_IP) && packet_read(skb, &packet);
	key = (struct flow_key){ owner.guest.peer, packet.ip.daddr, packet.source_port,
				 packet.destination_port, packet.ip.protocol };
	if (!sound || !is_from_guest(skb, &packet)) {
		record_refusal(&owner, &key, false, sound ? OUTCOME_SPOOFED : OUTCOME_UNSUPPORTED);
		return TCX_DROP;
	}
	if (!spend_bytes(&owner, &owner.binding->sent_ns, skb->len))
		return TCX_DROP;
	if (packet.headless)
		return send_fragment(skb, &packet, &owner);
	if (packet.ip.protocol == IPPROTO_ICMP && packet.icmp.type != ICMP_ECHO) {
		record_refusal(&owner, &key, false, OUTCOME_UNSUPPORTED);
		return TCX_DROP;
	}
	return send(skb, &packet, &owner, &key);
}
