/*
 * flow.h - a sandbox's budgets, its flows and their records. No flow opens without a record, and
 * no map evicts a flow: when one is full, new flows are refused.
 */
#pragma once

#include "bpf/packet.h"

#define BURST_NS (SECOND_NS / 4)
#define NEW_FLOWS_PER_S 2000
#define REFUSALS_RECORDED_PER_S 100
#define RECORDS_BURST_NS (2 * SECOND_NS)
#define CLOSED_ENTRIES_MAX 8192 /* of one sandbox, beyond its open flows */
#define PORT_TRIES 32

#define CLOSED_NS (4 * SECOND_NS)
#define UNANSWERED_NS (30 * SECOND_NS)
#define DATAGRAMS_IDLE_NS (120 * SECOND_NS)
#define STREAM_IDLE_NS (7440 * SECOND_NS) /* RFC 5382 */
#define FRAGMENTS_NS (5 * SECOND_NS)

/* The sandbox that a packet is from or for. */
struct owner {
	struct guest guest;
	struct binding *binding;
	__u64 now_ns;
};

INLINE bool owner_of_tap(__u32 ifindex, struct owner *owner)
{
	const struct guest *guest = bpf_map_lookup_elem(&guests, &ifindex);

	if (!guest || !supervisor_lives())
		return false;
	owner->guest = *guest;
	owner->binding = bpf_map_lookup_elem(&bindings, &owner->guest.peer);
	owner->now_ns = bpf_ktime_get_coarse_ns();
	return owner->binding && owner->guest.ifindex == ifindex;
}

INLINE bool owner_of_peer(__be32 peer, struct owner *owner)
{
	const struct binding *binding = bpf_map_lookup_elem(&bindings, &peer);

	return binding && owner_of_tap(binding->ifindex, owner) && owner->guest.peer == peer;
}

/* Takes `cost_ns` from a budget that refills in real time, unless it is `burst_ns` in debt. */
INLINE bool spend(__u64 *whole_ns, __u64 now_ns, __u64 cost_ns, __u64 burst_ns)
{
	if (*whole_ns > now_ns + burst_ns)
		return false;
	if (*whole_ns < now_ns)
		*whole_ns = now_ns;
	__sync_fetch_and_add(whole_ns, cost_ns);
	return true;
}

INLINE bool spend_bytes(const struct owner *owner, __u64 *whole_ns, __u32 len)
{
	return !owner->guest.bytes_per_s ||
	       spend(whole_ns, owner->now_ns, len * SECOND_NS / owner->guest.bytes_per_s, BURST_NS);
}

INLINE struct flow_record record_of(const struct owner *owner, const struct flow_key *key,
				    bool inbound, enum outcome outcome)
{
	return (struct flow_record){ .peer = owner->guest.peer,
				     .remote = key->remote,
				     .port = inbound ? key->local_port : key->remote_port,
				     .protocol = (__u8)key->protocol,
				     .outcome = outcome,
				     .inbound = inbound,
				     .unrecorded = owner->binding->unrecorded };
}

INLINE void record_refusal(const struct owner *owner, const struct flow_key *key, bool inbound,
			   enum outcome outcome)
{
	struct flow_record record = record_of(owner, key, inbound, outcome);

	if (!spend(&owner->binding->refused_ns, owner->now_ns, SECOND_NS / REFUSALS_RECORDED_PER_S,
		   RECORDS_BURST_NS) ||
	    bpf_ringbuf_output(&records, &record, sizeof(record), 0) < 0)
		__sync_fetch_and_add(&owner->binding->unrecorded, 1);
}

INLINE int flow_route(const struct guest *guest, const struct flow_key *key)
{
	const int ceiling = ask_table(TABLE_OF_CEILING(guest->team), key->remote,
				      (__u8)key->protocol, key->remote_port);
	int request;

	if (!guest->narrowed)
		return ceiling;
	request = ask_table(bpf_ntohl(guest->peer), key->remote, (__u8)key->protocol,
			    key->remote_port);
	return request < ceiling ? request : ceiling;
}

INLINE struct flow_key reply_key(const struct flow_key *key, const struct flow *flow)
{
	return (struct flow_key){ flow->host, key->remote, flow->host_port, key->remote_port,
				  key->protocol };
}

INLINE void flow_close(struct binding *binding, struct flow *flow)
{
	if (__sync_lock_test_and_set(&flow->open, 0) && binding)
		__sync_fetch_and_add(&binding->open_flows, -1);
}

/* `binding` is NULL if the sandbox has gone. */
INLINE void flow_delete(struct binding *binding, const struct flow_key *key, struct flow *flow)
{
	const struct flow_key reply = reply_key(key, flow);

	flow_close(binding, flow);
	if (bpf_map_delete_elem(&flows, key) < 0)
		return;
	bpf_map_delete_elem(&replies, &reply);
	if (binding)
		__sync_fetch_and_add(&binding->entries, -1);
}

/* Takes `flow`'s host port; or, if it has none, any that is free towards that server. */
INLINE bool claim_port(const struct flow_key *key, struct flow *flow)
{
	const __u32 first = 0;
	const struct reserved *own = bpf_map_lookup_elem(&reserved, &first);
	struct flow_key reply = reply_key(key, flow);

	if (flow->host_port)
		return bpf_map_update_elem(&replies, &reply, key, BPF_NOEXIST) == 0;
	for (int i = 0; own && i < PORT_TRIES; i++) {
		reply.local_port =
			bpf_htons(NAT_PORT_FIRST + bpf_get_prandom_u32() % NAT_PORT_COUNT);
		if (reply.local_port == own->ports[0] || reply.local_port == own->ports[1] ||
		    bpf_map_update_elem(&replies, &reply, key, BPF_NOEXIST) < 0)
			continue;
		flow->host_port = reply.local_port;
		return true;
	}
	return false;
}

/* `flow` has the host's address, and for a mapping its port and flag. */
INLINE enum outcome flow_open(const struct owner *owner, const struct flow_key *key,
			      struct flow *flow)
{
	struct flow_record record =
		record_of(owner, key, flow->flags & FLOW_MAPPED, OUTCOME_ALLOWED);
	struct binding *binding = owner->binding;
	struct flow_key reply;

	if (binding->open_flows >= owner->guest.flows_max)
		return OUTCOME_FLOW_LIMIT;
	if (binding->entries >= owner->guest.flows_max + CLOSED_ENTRIES_MAX ||
	    !spend(&binding->allowed_ns, owner->now_ns, SECOND_NS / NEW_FLOWS_PER_S,
		   RECORDS_BURST_NS))
		return OUTCOME_RATE_LIMIT;
	flow->epoch = owner->guest.epoch;
	flow->open = 1;
	flow->expires_ns = owner->now_ns + UNANSWERED_NS;
	if (!claim_port(key, flow))
		return OUTCOME_TABLE_FULL;
	if (bpf_map_update_elem(&flows, key, flow, BPF_NOEXIST) == 0) {
		if (bpf_ringbuf_output(&records, &record, sizeof(record), 0) == 0) {
			__sync_fetch_and_add(&binding->open_flows, 1);
			__sync_fetch_and_add(&binding->entries, 1);
			return OUTCOME_ALLOWED;
		}
		bpf_map_delete_elem(&flows, key);
	}
	reply = reply_key(key, flow);
	bpf_map_delete_elem(&replies, &reply);
	return OUTCOME_TABLE_FULL;
}

INLINE bool is_still_mapped(const struct flow_key *key, const struct flow *flow)
{
	const struct mapping_key port = { flow->host_port, (__u16)key->protocol };
	const struct mapping *mapping = bpf_map_lookup_elem(&mappings, &port);

	return mapping && mapping->peer == key->local && mapping->guest_port == key->local_port;
}

/* Judges the flow again if a policy has changed, and ends it if it is no longer allowed. */
INLINE bool flow_survives(const struct owner *owner, const struct flow_key *key, struct flow *flow)
{
	const bool mapped = flow->flags & FLOW_MAPPED;

	if (flow->epoch == owner->guest.epoch)
		return true;
	if (mapped ? is_still_mapped(key, flow) : flow_route(&owner->guest, key) == ROUTE_DIRECT) {
		flow->epoch = owner->guest.epoch;
		return true;
	}
	flow_delete(owner->binding, key, flow);
	record_refusal(owner, key, mapped, OUTCOME_POLICY_CHANGED);
	return false;
}

/* `done` is FLOW_GUEST_DONE or FLOW_REMOTE_DONE: whose packet it is. */
INLINE void flow_track(const struct owner *owner, struct flow *flow, const struct packet *packet,
		       __u32 done)
{
	const __u32 both = FLOW_GUEST_DONE | FLOW_REMOTE_DONE;
	const __u8 flags = packet_flags(packet);
	__u32 seen = flags & TCP_RST ? both : flags & TCP_FIN ? done : 0;
	__u64 life_ns = UNANSWERED_NS;

	if (!flow->open)
		return;
	if (flow->flags & FLOW_MAPPED ? done == FLOW_GUEST_DONE && !(flags & TCP_SYN)
				      : done == FLOW_REMOTE_DONE)
		seen |= FLOW_ANSWERED;
	if (seen & ~flow->flags)
		__sync_fetch_and_or(&flow->flags, seen);
	if ((flow->flags & both) == both) {
		flow_close(owner->binding, flow);
		life_ns = CLOSED_NS;
	} else if (flow->flags & FLOW_ANSWERED) {
		life_ns = packet->ip.protocol == IPPROTO_TCP ? STREAM_IDLE_NS : DATAGRAMS_IDLE_NS;
	}
	flow->expires_ns = owner->now_ns + life_ns;
}

INLINE struct fragment_key fragment_key(__be32 peer, const struct packet *packet)
{
	return (struct fragment_key){ peer, packet->ip.saddr, packet->ip.daddr, packet->ip.id,
				      packet->ip.protocol };
}

INLINE bool fragment_expect(const struct owner *owner, const struct fragment_key *key,
			    __be32 address, __be16 id)
{
	const struct fragment fragment = { address, id, owner->guest.epoch,
					   owner->now_ns + FRAGMENTS_NS };

	return bpf_map_update_elem(&fragments, key, &fragment, BPF_ANY) == 0;
}

INLINE bool fragment_is_current(const struct owner *owner, const struct fragment *fragment)
{
	return fragment->epoch == owner->guest.epoch && fragment->expires_ns > owner->now_ns;
}
