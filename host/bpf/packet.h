/*
 * packet.h - reading and rewriting IPv4 frames. Checksums are changed only through the kernel's
 * helpers, which know whether the rest is left to an offload.
 */
#pragma once

#include <linux/if_ether.h>
#include <linux/ip.h>
#include <linux/tcp.h>
#include <linux/udp.h>

#include "bpf/maps.h"

#define IP_AT ETH_HLEN
#define TRANSPORT_AT (IP_AT + sizeof(struct iphdr))
#define IP_MORE_FRAGMENTS 0x2000
#define IP_FRAGMENT_OFFSET 0x1fff
#define FRAGMENT_UNIT 8

enum { TCP_FIN = 1, TCP_SYN = 2, TCP_RST = 4, TCP_ACK = 16 };
enum { TCP_OPTION_END, TCP_OPTION_NOP, TCP_OPTION_MSS };
enum {
	ICMP_ECHO_REPLY = 0,
	ICMP_UNREACHABLE = 3,
	ICMP_ECHO = 8,
	ICMP_TIME_EXCEEDED = 11,
	ICMP_PARAMETER_PROBLEM = 12
};
enum { UNREACHABLE_PORT = 3, UNREACHABLE_TOO_BIG = 4, UNREACHABLE_PROHIBITED = 13 };

struct icmp {
	__u8 type, code;
	__sum16 check;
	__be16 id, sequence; /* of "too big", the second is the MTU */
};

struct tcp {
	__be16 source, destination;
	__be32 sequence, acknowledged;
	__u8 words, flags; /* the header's length is in the upper half of `words` */
	__be16 window;
	__sum16 check;
	__be16 urgent;
};

/* A private copy of the headers, as they came. */
struct packet {
	struct iphdr ip;
	union {
		struct tcp tcp;
		struct udphdr udp;
		struct icmp icmp;
	};
	__be16 source_port, destination_port;
	bool fragmented, headless; /* headless: a fragment other than the first */
};

enum side { SOURCE, DESTINATION };

#define GUEST_MAC 0x02, 0x52, 0x44, 0x00, 0x00, 0x15
#define GATEWAY_MAC 0x02, 0x52, 0x44, 0x00, 0x00, 0x16

/* False unless it is TCP, UDP or ICMP with whole headers and no IP options. */
INLINE bool packet_read(struct __sk_buff *skb, struct packet *packet)
{
	__u32 offset, len, header_len;

	if (bpf_skb_load_bytes(skb, IP_AT, &packet->ip, sizeof(packet->ip)) < 0 ||
	    packet->ip.version != 4 || packet->ip.ihl != sizeof(packet->ip) / 4)
		return false;
	len = bpf_ntohs(packet->ip.tot_len);
	offset = (bpf_ntohs(packet->ip.frag_off) & IP_FRAGMENT_OFFSET) * FRAGMENT_UNIT;
	packet->headless = offset != 0;
	packet->fragmented = offset || (packet->ip.frag_off & bpf_htons(IP_MORE_FRAGMENTS));
	if (packet->ip.protocol == IPPROTO_TCP)
		header_len = sizeof(packet->tcp);
	else if (packet->ip.protocol == IPPROTO_UDP || packet->ip.protocol == IPPROTO_ICMP)
		header_len = sizeof(packet->udp);
	else
		return false;
	if (IP_AT + len > skb->len)
		return false;
	if (packet->headless)
		return offset >= header_len; /* or it could overwrite what was judged */
	if (len < sizeof(packet->ip) + header_len ||
	    bpf_skb_load_bytes(skb, TRANSPORT_AT, &packet->tcp, header_len) < 0)
		return false;
	if (packet->ip.protocol != IPPROTO_ICMP) {
		packet->source_port = packet->udp.source;
		packet->destination_port = packet->udp.dest;
	} else if (packet->icmp.type == ICMP_ECHO) {
		packet->source_port = packet->icmp.id;
	} else if (packet->icmp.type == ICMP_ECHO_REPLY) {
		packet->destination_port = packet->icmp.id;
	}
	return true;
}

INLINE __u8 packet_flags(const struct packet *packet)
{
	return packet->ip.protocol == IPPROTO_TCP ? packet->tcp.flags : 0;
}

/* Whether it may be the first of a flow. */
INLINE bool packet_opens(const struct packet *packet)
{
	return packet->ip.protocol != IPPROTO_TCP ||
	       (packet->tcp.flags & (TCP_SYN | TCP_ACK | TCP_RST | TCP_FIN)) == TCP_SYN;
}

INLINE long mend_transport(struct __sk_buff *skb, const struct packet *packet, __u32 from, __u32 to,
			   __u64 flags)
{
	if (packet->ip.protocol == IPPROTO_TCP)
		return bpf_l4_csum_replace(skb, TRANSPORT_AT + offsetof(struct tcp, check), from,
					   to, flags);
	if (packet->ip.protocol == IPPROTO_UDP)
		return bpf_l4_csum_replace(skb, TRANSPORT_AT + offsetof(struct udphdr, check), from,
					   to, flags | BPF_F_MARK_MANGLED_0);
	if (flags & BPF_F_PSEUDO_HDR)
		return 0;
	return bpf_l4_csum_replace(skb, TRANSPORT_AT + offsetof(struct icmp, check), from, to,
				   flags);
}

/* Of the IP header at `at`. */
INLINE bool replace_address(struct __sk_buff *skb, __u32 at, enum side side, __be32 from, __be32 to)
{
	return bpf_l3_csum_replace(skb, at + offsetof(struct iphdr, check), from, to, sizeof(to)) ==
		       0 &&
	       bpf_skb_store_bytes(skb, at + offsetof(struct iphdr, saddr) + side * sizeof(to), &to,
				   sizeof(to), 0) == 0;
}

INLINE bool set_address(struct __sk_buff *skb, const struct packet *packet, enum side side,
			__be32 to)
{
	const __be32 from = side == SOURCE ? packet->ip.saddr : packet->ip.daddr;

	return replace_address(skb, IP_AT, side, from, to) &&
	       (packet->headless ||
		mend_transport(skb, packet, from, to, BPF_F_PSEUDO_HDR | sizeof(to)) == 0);
}

INLINE __u32 port_offset(__u8 protocol, enum side side)
{
	return protocol == IPPROTO_ICMP ? offsetof(struct icmp, id) : side * sizeof(__be16);
}

INLINE bool set_port(struct __sk_buff *skb, const struct packet *packet, enum side side, __be16 to)
{
	const __be16 from = side == SOURCE ? packet->source_port : packet->destination_port;

	return mend_transport(skb, packet, from, to, sizeof(to)) == 0 &&
	       bpf_skb_store_bytes(skb, TRANSPORT_AT + port_offset(packet->ip.protocol, side), &to,
				   sizeof(to), 0) == 0;
}

INLINE bool set_id(struct __sk_buff *skb, const struct packet *packet, __be16 id)
{
	return bpf_l3_csum_replace(skb, IP_AT + offsetof(struct iphdr, check), packet->ip.id, id,
				   sizeof(id)) == 0 &&
	       bpf_skb_store_bytes(skb, IP_AT + offsetof(struct iphdr, id), &id, sizeof(id), 0) ==
		       0;
}

/* Gives where the MSS is among the TCP options that end at `end`, or 0. */
int find_mss(struct __sk_buff *skb, __u32 end);

__noinline int find_mss(struct __sk_buff *skb, __u32 end)
{
	__u32 at = TRANSPORT_AT + sizeof(struct tcp);
	__u8 option[2];

	for (int i = 0; i < 16 && at + 4 <= end; i++) {
		if (bpf_skb_load_bytes(skb, at, option, sizeof(option)) < 0 ||
		    option[0] == TCP_OPTION_END)
			break;
		if (option[0] == TCP_OPTION_MSS)
			return option[1] == 4 ? (int)(at + sizeof(option)) : 0;
		at += option[0] == TCP_OPTION_NOP ? 1 : option[1];
	}
	return 0;
}

INLINE bool clamp_mss(struct __sk_buff *skb, const struct packet *packet, __u32 mtu)
{
	const __u32 fits = mtu - sizeof(struct iphdr) - sizeof(struct tcp);
	__be16 from, to = bpf_htons(fits < MSS_MAX ? fits : MSS_MAX);
	__u32 at;

	if (!(packet_flags(packet) & TCP_SYN))
		return true;
	at = find_mss(skb, TRANSPORT_AT + (packet->tcp.words >> 4) * 4UL);
	if (!at || bpf_skb_load_bytes(skb, at, &from, sizeof(from)) < 0 ||
	    bpf_ntohs(from) <= bpf_ntohs(to))
		return true;
	if (bpf_skb_store_bytes(skb, at, &to, sizeof(to), 0) < 0)
		return false;
	if (at % 2) /* it straddles two words of the sum */
		return mend_transport(skb, packet, __builtin_bswap16(from), __builtin_bswap16(to),
				      sizeof(to)) == 0;
	return mend_transport(skb, packet, from, to, sizeof(to)) == 0;
}

INLINE int send_to_guest(struct __sk_buff *skb, __u32 ifindex)
{
	const __u8 addresses[] = { GUEST_MAC, GATEWAY_MAC };

	if (bpf_skb_store_bytes(skb, 0, addresses, sizeof(addresses), 0) < 0)
		return TCX_DROP;
	return (int)bpf_redirect(ifindex, 0);
}
