/*
 * dns.c - DNS messages, read with ns_parse.
 * Trusts: no byte from a guest or from a resolver.
 */
#include "dns.h"

#include <openssl/rand.h>
#include <resolv.h>
#include <string.h>
#include <strings.h>

#include "lib/log.h"

enum {
	FLAG_REPLY = 0x8000,
	FLAG_TRUNCATED = 0x0200,
	FLAG_RECURSE = 0x0100,
	FLAG_CAN_RECURSE = 0x0080,
	NAME_OF_QUESTION = 0xc000 | NS_HFIXEDSZ, /* a pointer to it */
};

static void add_16(struct buf *out, size_t value)
{
	buf_u8(out, (uint8_t)(value >> 8));
	buf_u8(out, (uint8_t)value);
}

static void add_32(struct buf *out, uint32_t value)
{
	add_16(out, value >> 16);
	add_16(out, value);
}

static void add_header(struct buf *out, uint16_t id, unsigned flags, bool question, size_t answers)
{
	add_16(out, id);
	add_16(out, flags);
	add_16(out, question);
	add_16(out, answers);
	add_32(out, 0);
}

static unsigned flags_of(struct reader message)
{
	return ns_get16(message.at + NS_INT16SZ);
}

int dns_read_query(struct reader message, struct dns_question *question)
{
	ns_msg parsed;
	ns_rr record;
	int name_len;

	*question = (struct dns_question){ 0 };
	if (message.left < NS_HFIXEDSZ || (flags_of(message) & FLAG_REPLY))
		return -1;
	question->id = (uint16_t)ns_get16(message.at);
	if (ns_initparse(message.at, (int)message.left, &parsed) < 0 ||
	    ns_msg_count(parsed, ns_s_qd) != 1 || ns_parserr(&parsed, ns_s_qd, 0, &record) < 0)
		return ns_r_formerr;
	name_len = dn_skipname(message.at + NS_HFIXEDSZ, message.at + message.left);
	if (name_len < 0 || name_len > NS_MAXCDNAME)
		return ns_r_formerr;
	question->wire = reader_of(message.at + NS_HFIXEDSZ, (size_t)name_len + NS_QFIXEDSZ);
	question->type = (uint16_t)ns_rr_type(record);
	TEXT_COPY(question->name, record.name);
	if (ns_msg_getflag(parsed, ns_f_opcode) != ns_o_query || ns_rr_class(record) != ns_c_in)
		return ns_r_notimpl;
	return ns_r_noerror;
}

void dns_write_query(struct buf *out, const char *name, uint16_t type)
{
	uint8_t wire[NS_MAXCDNAME];
	int len = dn_comp(name, wire, sizeof(wire), NULL, NULL);
	uint16_t id;

	if (RAND_bytes((uint8_t *)&id, sizeof(id)) != 1)
		log_fatal("OpenSSL has no random bytes");
	add_header(out, id, FLAG_RECURSE, true, 0);
	buf_add(out, wire, (size_t)MAX(len, 0));
	add_16(out, type);
	add_16(out, ns_c_in);
}

bool dns_answers(struct reader reply, const struct buf *query)
{
	size_t type_at = query->len - NS_QFIXEDSZ;

	return reply.left >= query->len && ns_get16(reply.at) == ns_get16(query->data) &&
	       (flags_of(reply) & FLAG_REPLY) && ns_get16(reply.at + 2UL * NS_INT16SZ) == 1 &&
	       strncasecmp((const char *)reply.at + NS_HFIXEDSZ,
			   (const char *)query->data + NS_HFIXEDSZ, type_at - NS_HFIXEDSZ) == 0 &&
	       memcmp(reply.at + type_at, query->data + type_at, NS_QFIXEDSZ) == 0;
}

bool dns_is_truncated(struct reader reply)
{
	return flags_of(reply) & FLAG_TRUNCATED;
}

int dns_read_reply(struct reader reply, struct dns_addresses *addresses)
{
	ns_msg parsed;
	ns_rr record;

	*addresses = (struct dns_addresses){ 0 };
	if (!reply.left || ns_initparse(reply.at, (int)reply.left, &parsed) < 0)
		return ns_r_servfail;
	for (int i = 0; i < ns_msg_count(parsed, ns_s_an); i++) {
		if (ns_parserr(&parsed, ns_s_an, i, &record) < 0) {
			addresses->count = 0;
			return ns_r_servfail;
		}
		addresses->ttl_s = i ? MIN(addresses->ttl_s, ns_rr_ttl(record)) : ns_rr_ttl(record);
		/* To the evaluator, address 0 would mean one that is not known yet. */
		if (ns_rr_type(record) == ns_t_a && ns_rr_class(record) == ns_c_in &&
		    ns_rr_rdlen(record) == NS_INADDRSZ && ns_get32(ns_rr_rdata(record)) != 0 &&
		    addresses->count < DNS_ADDRESSES_MAX)
			addresses->list[addresses->count++] =
				(uint32_t)ns_get32(ns_rr_rdata(record));
	}
	return ns_msg_getflag(parsed, ns_f_rcode);
}

static void begin_reply(struct buf *out, const struct dns_question *question, unsigned flags,
			size_t answers)
{
	add_header(out, question->id, FLAG_REPLY | FLAG_RECURSE | FLAG_CAN_RECURSE | flags,
		   question->wire.left, answers);
	buf_add(out, question->wire.at, question->wire.left);
}

void dns_write_reply(struct buf *out, const struct dns_question *question, int code,
		     const struct dns_addresses *addresses)
{
	uint32_t count = addresses ? addresses->count : 0;

	begin_reply(out, question, (unsigned)code, count);
	for (uint32_t i = 0; i < count; i++) {
		add_16(out, NAME_OF_QUESTION);
		add_16(out, ns_t_a);
		add_16(out, ns_c_in);
		add_32(out, addresses->ttl_s);
		add_16(out, NS_INADDRSZ);
		add_32(out, addresses->list[i]);
	}
}

void dns_copy_reply(struct buf *out, const struct dns_question *question, struct reader reply,
		    size_t max)
{
	int name_len = dn_skipname(reply.at + NS_HFIXEDSZ, reply.at + reply.left);
	size_t records_at = NS_HFIXEDSZ + question->wire.left;

	/* Names in the records point by offset, so the two questions must be equally long. */
	if (name_len < 0 || (size_t)name_len + NS_QFIXEDSZ != question->wire.left) {
		begin_reply(out, question, ns_r_formerr, 0);
	} else if (reply.left > max) {
		begin_reply(out, question, FLAG_TRUNCATED, 0);
	} else {
		add_16(out, question->id);
		buf_add(out, reply.at + NS_INT16SZ, NS_HFIXEDSZ - NS_INT16SZ);
		buf_add(out, question->wire.at, question->wire.left);
		buf_add(out, reply.at + records_at, reply.left - records_at);
	}
}

bool dns_unframe(const struct buf *in, struct reader *message)
{
	if (in->len < NS_INT16SZ || in->len - NS_INT16SZ < ns_get16(in->data))
		return false;
	*message = reader_of(in->data + NS_INT16SZ, ns_get16(in->data));
	return true;
}

void dns_frame(struct buf *out, const struct buf *message)
{
	add_16(out, message->len);
	buf_add(out, message->data, message->len);
}
