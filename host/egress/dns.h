/*
 * dns.h - DNS messages. The C library reads them; this writes the few plain ones that are needed.
 */
#pragma once

#include "address.h"
#include "lib/buf.h"

/* After ours, since glibc's defines MIN and MAX again. */
#include <arpa/nameser.h>

#define DNS_PORT 53
#define DNS_ADDRESSES_MAX 12 /* so many fit in a datagram, whatever the name */

struct dns_question {
	uint16_t id, type;
	char name[NS_MAXDNAME]; /* as sent, so unchecked */
	struct reader wire; /* the name, type and class, within the message */
};

struct dns_addresses {
	uint32_t count, ttl_s;
	uint32_t list[DNS_ADDRESSES_MAX];
};

/* Gives ns_r_noerror, the code to refuse with, or -1 for what deserves no reply. */
int dns_read_query(struct reader message, struct dns_question *question);
/* Writes a query for a checked name, under a new random id. */
void dns_write_query(struct buf *out, const char *name, uint16_t type);

/* Whether `reply` has the id and the question of `query`, which is ours. */
bool dns_answers(struct reader reply, const struct buf *query);
/* Of a reply that answers. */
bool dns_is_truncated(struct reader reply);
/* Gives the reply's code, and its addresses with the least time to live of any answer. */
int dns_read_reply(struct reader reply, struct dns_addresses *addresses);

/* `addresses` may be NULL. */
void dns_write_reply(struct buf *out, const struct dns_question *question, int code,
		     const struct dns_addresses *addresses);
/* Writes another's reply to the same question as the reply to this one, truncated if over `max`. */
void dns_copy_reply(struct buf *out, const struct dns_question *question, struct reader reply,
		    size_t max);

/* Over TCP a message follows its length. This gives false until a whole one is in `in`. */
bool dns_unframe(const struct buf *in, struct reader *message);
void dns_frame(struct buf *out, const struct buf *message);
