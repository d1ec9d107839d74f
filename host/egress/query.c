/*
 * query.c - what a guest may learn from DNS. A refused name does not exist, since that is the one
 * answer that no client tries again.
 */
#include "query.h"

#include <stdio.h>
#include <string.h>

#include "link.h"

#define TTL_MAX_S 30

/*
 * Any type that is not forwarded has no records. IPv6 leads nowhere, and the keys in HTTPS records
 * would let a client hide the server's name.
 */
static const struct kind {
	uint16_t type;
	const char *name;
	bool forwarded;
} kinds[] = {
	{ ns_t_a, "A", true },	      { ns_t_ns, "NS", true },	  { ns_t_cname, "CNAME", true },
	{ ns_t_soa, "SOA", true },    { ns_t_ptr, "PTR", true },  { ns_t_mx, "MX", true },
	{ ns_t_txt, "TXT", true },    { ns_t_srv, "SRV", true },  { ns_t_naptr, "NAPTR", true },
	{ 257, "CAA", true },	      { 64, "SVCB", false },	  { 65, "HTTPS", false },
	{ ns_t_aaaa, "AAAA", false }, { ns_t_any, "ANY", false },
};

static const struct kind *kind_of(uint16_t type)
{
	for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
		if (kinds[i].type == type)
			return &kinds[i];
	return NULL;
}

static bool record(const struct query *query, uint32_t address, bool allowed, const char *rule)
{
	const struct kind *kind = kind_of(query->question.type);
	const char *name = *query->lookup.key.name ? query->lookup.key.name : query->question.name;
	struct control_flow flow = { .kind = FLOW_LOOKUP, .allowed = allowed, .address = address };

	LINK_NOTE(flow.name, name);
	LINK_NOTE(flow.rule, rule);
	if (kind)
		LINK_NOTE(flow.method, kind->name);
	else
		snprintf(flow.method, sizeof(flow.method), "TYPE%u", query->question.type);
	return link_record(query->guest, &flow);
}

static struct policy_answer decide(const struct query *query, uint32_t address)
{
	return team_decide(query->guest, (struct policy_question){ .name = query->lookup.key.name,
								   .address = address });
}

/* Gives the reply's code. */
static int keep_allowed(const struct query *query, struct dns_addresses *addresses)
{
	uint32_t first = addresses->list[0], kept = 0;

	for (uint32_t i = 0; i < addresses->count; i++)
		if (decide(query, addresses->list[i]).allowed)
			addresses->list[kept++] = addresses->list[i];
	addresses->count = kept;
	addresses->ttl_s = MIN(addresses->ttl_s, TTL_MAX_S);
	if (!kept)
		record(query, first, false, decide(query, first).rule);
	return kept ? ns_r_noerror : ns_r_nxdomain;
}

static void on_looked_up(struct lookup *lookup)
{
	struct query *query = CONTAINER_OF(lookup, struct query, lookup);
	struct reader reply = buf_reader(&lookup->reply);
	struct dns_addresses addresses;
	int code = dns_read_reply(reply, &addresses);

	if (reply.left && lookup->key.type != ns_t_a) {
		dns_copy_reply(&query->reply, &query->question, reply, query->reply_max);
		query->done(query);
		return;
	}
	if (!addresses.count && lookup->key.optional)
		addresses =
			(struct dns_addresses){ .count = 1, .list = { EGRESS_STAND_IN_ADDRESS } };
	if (addresses.count)
		code = keep_allowed(query, &addresses);
	else if (!reply.left)
		record(query, 0, false, "no resolver answered");
	dns_write_reply(&query->reply, &query->question, code, &addresses);
	query->done(query);
}

/* Gives the code to reply with at once, or -1 if the query is to be forwarded. */
static int judge(struct query *query)
{
	const struct kind *kind = kind_of(query->question.type);
	struct policy_answer answer = { .rule = "it is not a host name" };

	if (address_clean_name(query->question.name, query->lookup.key.name))
		answer = decide(query, 0);
	if (!record(query, 0, answer.allowed, answer.rule))
		return ns_r_servfail;
	if (!answer.allowed)
		return ns_r_nxdomain;
	return kind && kind->forwarded ? -1 : ns_r_noerror;
}

bool query_start(struct query *query, const struct guest *guest, struct reader message,
		 size_t reply_max, void (*done)(struct query *))
{
	struct lookup_key *key = &query->lookup.key;
	int code;

	query_stop(query);
	query->guest = guest;
	query->reply_max = reply_max;
	query->done = done;
	buf_add(&query->message, message.at, message.left);
	code = dns_read_query(buf_reader(&query->message), &query->question);
	if (code < 0)
		return true;
	if (code != ns_r_noerror)
		record(query, 0, false, "it is not a well-formed query");
	if (code != ns_r_noerror || (code = judge(query)) >= 0) {
		dns_write_reply(&query->reply, &query->question, code, NULL);
		return true;
	}
	key->resolvers = team_resolvers(guest);
	key->type = query->question.type;
	key->optional = key->type == ns_t_a && team_proxy(guest);
	lookup_start(&query->lookup, on_looked_up);
	return false;
}

bool query_is_allowed(const struct query *query)
{
	return decide(query, 0).allowed;
}

void query_stop(struct query *query)
{
	lookup_stop(&query->lookup);
	buf_free(&query->message);
	buf_free(&query->reply);
	*query = (struct query){ 0 };
}
