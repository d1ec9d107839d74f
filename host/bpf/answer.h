/*
 * answer.h - what the gateway itself says to a guest. Each turns the frame in hand into the answer.
 */
#pragma once

#include "bpf/packet.h"

#define ANSWER_TTL 64

enum { ARP_REQUEST = 1, ARP_REPLY };

struct arp {
	__be16 hardware, protocol;
	__u8 hardware_len, protocol_len;
	__be16 operation;
	__u8 sender_mac[ETH_ALEN];
	__be32 sender;
	__u8 target_mac[ETH_ALEN];
	__be32 target;
} __attribute__((packed));

INLINE __sum16 checksum(void *words, __u32 len, __u32 seed)
{
	__u32 sum = (__u32)bpf_csum_diff(NULL, 0, words, len, seed);

	sum = (sum & 0xffff) + (sum >> 16);
	return (__sum16) ~(sum + (sum >> 16));
}

INLINE int answer_arp(struct __sk_buff *skb)
{
	struct arp arp;

	if (bpf_skb_load_bytes(skb, ETH_HLEN, &arp, sizeof(arp)) < 0 ||
	    arp.operation != bpf_htons(ARP_REQUEST) || arp.target != bpf_htonl(LINK_GATEWAY))
		return TCX_DROP;
	arp = (struct arp){ arp.hardware,
			    bpf_htons(ETH_P_IP),
			    ETH_ALEN,
			    sizeof(__be32),
			    bpf_htons(ARP_REPLY),
			    { GATEWAY_MAC },
			    bpf_htonl(LINK_GATEWAY),
			    { GUEST_MAC },
			    bpf_htonl(LINK_GUEST) };
	if (bpf_skb_store_bytes(skb, ETH_HLEN, &arp, sizeof(arp), 0) < 0)
		return TCX_DROP;
	return send_to_guest(skb, skb->ifindex);
}

INLINE int answer_ping(struct __sk_buff *skb, const struct packet *packet)
{
	const __u8 type = ICMP_ECHO_REPLY;

	if (!set_address(skb, packet, SOURCE, packet->ip.daddr) ||
	    !set_address(skb, packet, DESTINATION, packet->ip.saddr) ||
	    mend_transport(skb, packet, bpf_htons(ICMP_ECHO << 8), 0, sizeof(__be16)) < 0 ||
	    bpf_skb_store_bytes(skb, TRANSPORT_AT, &type, sizeof(type), 0) < 0)
		return TCX_DROP;
	return send_to_guest(skb, skb->ifindex);
}

INLINE int answer_with(struct __sk_buff *skb, __u32 ifindex, __be32 source, __u8 protocol,
		       const void *body, __u32 len)
{
	struct iphdr ip = { .version = 4,
			    .ihl = sizeof(ip) / 4,
			    .tot_len = bpf_htons(sizeof(ip) + len),
			    .ttl = ANSWER_TTL,
			    .protocol = protocol };

	ip.saddr = source;
	ip.daddr = bpf_htonl(LINK_GUEST);
	ip.check = checksum(&ip, sizeof(ip), 0);
	if (bpf_skb_change_tail(skb, TRANSPORT_AT + len, 0) < 0 ||
	    bpf_skb_store_bytes(skb, IP_AT, &ip, sizeof(ip), 0) < 0 ||
	    bpf_skb_store_bytes(skb, TRANSPORT_AT, body, len, 0) < 0)
		return TCX_DROP;
	return send_to_guest(skb, ifindex);
}

/* `tcp` has the ports, the numbers and any flag beside the reset. */
INLINE int answer_reset(struct __sk_buff *skb, __u32 ifindex, __be32 source, struct tcp *tcp)
{
	__be32 pseudo[] = { source, bpf_htonl(LINK_GUEST),
			    bpf_htonl(IPPROTO_TCP << 16 | sizeof(*tcp)) };

	tcp->words = sizeof(*tcp) / 4 << 4;
	tcp->flags |= TCP_RST;
	tcp->check = checksum(tcp, sizeof(*tcp), (__u16)~checksum(pseudo, sizeof(pseudo), 0));
	return answer_with(skb, ifindex, source, IPPROTO_TCP, tcp, sizeof(*tcp));
}

INLINE int answer_unreachable(struct __sk_buff *skb, const struct packet *packet, __u8 code,
			      __u16 mtu)
{
	struct {
		struct icmp icmp;
		struct iphdr ip;
		struct udphdr start;
	} error = { { ICMP_UNREACHABLE, code, 0, 0, bpf_htons(mtu) }, packet->ip, packet->udp };

	error.icmp.check = checksum(&error, sizeof(error), 0);
	return answer_with(skb, skb->ifindex, bpf_htonl(LINK_GATEWAY), IPPROTO_ICMP, &error,
			   sizeof(error));
}

/* Makes what the guest sent fail at once. */
INLINE int answer_refusal(struct __sk_buff *skb, const struct packet *packet)
{
	struct tcp reset = { packet->destination_port, packet->source_port, 0, 0, 0, 0, 0, 0, 0 };

	if (packet->ip.protocol != IPPROTO_TCP)
		return answer_unreachable(skb, packet, UNREACHABLE_PROHIBITED, 0);
	if (packet->tcp.flags & TCP_RST)
		return TCX_DROP;
	if (packet->tcp.flags & TCP_ACK) {
		reset.sequence = packet->tcp.acknowledged;
	} else {
		reset.acknowledged = bpf_htonl(bpf_ntohl(packet->tcp.sequence) + 1);
		reset.flags = TCP_ACK;
	}
	return answer_reset(skb, skb->ifindex, packet->ip.daddr, &reset);
}
