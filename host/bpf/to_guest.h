/*
 * to_guest.h - the two ways to a guest: from an uplink, and from its team's `egress`. What comes
 * from an uplink and belongs to no sandbox goes on to the host untouched.
 */
#pragma once

#include "bpf/answer.h"
#include "bpf/flow.h"

#define QUOTED_AT (TRANSPORT_AT + sizeof(struct icmp))

INLINE int deliver(struct __sk_buff *skb, const struct packet *packet, const struct owner *owner)
{
	if (!spend_bytes(owner, &owner->binding->received_ns, skb->len) ||
	    !set_address(skb, packet, DESTINATION, bpf_htonl(LINK_GUEST)))
		return TCX_DROP;
	return send_to_guest(skb, owner->guest.ifindex);
}

INLINE int receive_fragment(struct __sk_buff *skb, const struct packet *packet)
{
	const struct fragment_key key = fragment_key(0, packet);
	const struct fragment *first = bpf_map_lookup_elem(&fragments, &key);
	struct owner owner;

	if (!first || !owner_of_peer(first->address, &owner) || !fragment_is_current(&owner, first))
		return TCX_NEXT;
	return deliver(skb, packet, &owner);
}

/* An error quotes a packet that we sent, whose source must become the guest's again. */
INLINE int receive_error(struct __sk_buff *skb, const struct packet *packet)
{
	struct {
		struct iphdr ip;
		union {
			struct udphdr udp;
			struct icmp icmp;
		};
	} quoted;
	const struct flow_key *found;
	struct flow_key reply, key;
	struct owner owner;
	struct flow *flow;
	bool is_echo;

	if (bpf_skb_load_bytes(skb, QUOTED_AT, &quoted, sizeof(quoted)) < 0 ||
	    quoted.ip.ihl != sizeof(quoted.ip) / 4 ||
	    (quoted.ip.frag_off & bpf_htons(IP_FRAGMENT_OFFSET)))
		return TCX_NEXT;
	is_echo = quoted.ip.protocol == IPPROTO_ICMP;
	reply = (struct flow_key){ quoted.ip.saddr, quoted.ip.daddr,
				   is_echo ? quoted.icmp.id : quoted.udp.source,
				   is_echo ? 0 : quoted.udp.dest, quoted.ip.protocol };
	found = bpf_map_lookup_elem(&replies, &reply);
	if (!found)
		return TCX_NEXT;
	key = *found;
	flow = bpf_map_lookup_elem(&flows, &key);
	if (!flow || !owner_of_peer(key.local, &owner) || !flow_survives(&owner, &key, flow) ||
	    !replace_address(skb, QUOTED_AT, SOURCE, reply.local, bpf_htonl(LINK_GUEST)) ||
	    mend_transport(skb, packet, reply.local_port, key.local_port, sizeof(__be16)) < 0 ||
	    bpf_skb_store_bytes(skb,
				QUOTED_AT + sizeof(quoted.ip) + port_offset(key.protocol, SOURCE),
				&key.local_port, sizeof(__be16), 0) < 0)
		return TCX_DROP;
	return deliver(skb, packet, &owner);
}

/* So that a guest that only reads learns that its flow has been cut. */
INLINE int reset_guest(struct __sk_buff *skb, const struct packet *packet,
		       const struct owner *owner, const struct flow_key *key)
{
	struct tcp reset = {
		key->remote_port, key->local_port, packet->tcp.sequence, 0, 0, 0, 0, 0, 0
	};

	if (key->protocol != IPPROTO_TCP)
		return TCX_DROP;
	return answer_reset(skb, owner->guest.ifindex, key->remote, &reset);
}

INLINE int receive(struct __sk_buff *skb, const struct packet *packet, const struct flow_key *key)
{
	const struct fragment_key datagram = fragment_key(0, packet);
	struct flow *flow = bpf_map_lookup_elem(&flows, key);
	const struct route *route = route_to(key->remote);
	struct owner owner;

	if (!flow || !route || !owner_of_peer(key->local, &owner))
		return TCX_DROP;
	if (!flow_survives(&owner, key, flow))
		return reset_guest(skb, packet, &owner, key);
	flow_track(&owner, flow, packet, FLOW_REMOTE_DONE);
	if ((packet->fragmented && !fragment_expect(&owner, &datagram, key->local, 0)) ||
	    !set_port(skb, packet, DESTINATION, key->local_port) ||
	    !clamp_mss(skb, packet, route->mtu))
		return TCX_DROP;
	return deliver(skb, packet, &owner);
}

/* Gives TCX_PASS, and the new flow's key, if the packet is for a mapped port and may enter. */
INLINE int open_mapped(const struct packet *packet, struct flow_key *key)
{
	const struct mapping_key port = { packet->destination_port, packet->ip.protocol };
	const struct mapping *mapping = bpf_map_lookup_elem(&mappings, &port);
	struct flow flow = { .host = packet->ip.daddr,
			     .host_port = port.port,
			     .flags = FLOW_MAPPED };
	const struct route *local = route_to(packet->ip.daddr);
	enum outcome outcome;
	struct owner owner;

	if (!mapping || !packet_opens(packet) || !local || local->source != packet->ip.daddr)
		return TCX_NEXT;
	*key = (struct flow_key){ mapping->peer, packet->ip.saddr, mapping->guest_port,
				  packet->source_port, packet->ip.protocol };
	if (!owner_of_peer(key->local, &owner) || is_appliance(key->remote) ||
	    key->remote == bpf_htonl(LINK_GATEWAY))
		return TCX_DROP;
	outcome = flow_open(&owner, key, &flow);
	if (outcome == OUTCOME_ALLOWED)
		return TCX_PASS;
	record_refusal(&owner, key, true, outcome);
	return TCX_DROP;
}

/* A client may use a port again as soon as it has closed it. */
INLINE bool forget_if_closed(const struct flow_key *key)
{
	struct flow *flow = bpf_map_lookup_elem(&flows, key);

	if (!flow || flow->open || !(flow->flags & FLOW_MAPPED))
		return false;
	flow_delete(bpf_map_lookup_elem(&bindings, &key->local), key, flow);
	return true;
}

int from_uplink(struct __sk_buff *skb);

SEC("tc")
int from_uplink(struct __sk_buff *skb)
{
	struct flow_key reply, key = { 0 };
	struct packet packet = { 0 };
	const struct flow_key *found;

	if (skb->protocol != bpf_htons(ETH_P_IP) || !packet_read(skb, &packet))
		return TCX_NEXT;
	if (bpf_ntohl(packet.ip.saddr) >= INNER_NETWORK)
		return TCX_DROP; /* the host's answer would go to a guest */
	if (skb->vlan_present)
		return TCX_NEXT;
	if (packet.headless)
		return receive_fragment(skb, &packet);
	if (packet.ip.protocol == IPPROTO_ICMP && packet.icmp.type != ICMP_ECHO_REPLY)
		return packet.icmp.type == ICMP_UNREACHABLE ||
				       packet.icmp.type == ICMP_TIME_EXCEEDED ||
				       packet.icmp.type == ICMP_PARAMETER_PROBLEM
			       ? receive_error(skb, &packet)
			       : TCX_NEXT;
	reply = (struct flow_key){ packet.ip.daddr, packet.ip.saddr, packet.destination_port,
				   packet.source_port, packet.ip.protocol };
	found = bpf_map_lookup_elem(&replies, &reply);
	if (found)
		key = *found;
	if (!found || (packet_opens(&packet) && forget_if_closed(&key))) {
		const int verdict = open_mapped(&packet, &key);

		if (verdict != TCX_PASS)
			return verdict;
	}
	return receive(skb, &packet, &key);
}

int from_proxy(struct __sk_buff *skb);

SEC("tc")
int from_proxy(struct __sk_buff *skb)
{
	struct packet packet = { 0 };
	struct owner owner;

	if (skb->protocol != bpf_htons(ETH_P_IP) || !packet_read(skb, &packet) ||
	    packet.ip.protocol == IPPROTO_ICMP || !owner_of_peer(packet.ip.daddr, &owner))
		return TCX_DROP;
	if (packet.ip.protocol == IPPROTO_UDP &&
	    (packet.ip.saddr != bpf_htonl(LISTENER_NETWORK + owner.guest.team) ||
	     !set_address(skb, &packet, SOURCE, bpf_htonl(LINK_GATEWAY))))
		return TCX_DROP;
	return deliver(skb, &packet, &owner);
}
