/*
 * dns_fuzz.c - a guest's queries and a resolver's replies. Only an allowed name is asked about, a
 * reply fits its datagram and has the query's id, and no address in a closed range is given.
 *
 *   Q  bytes   a query in a datagram
 *   S  bytes   one on a stream, after its length
 *   R  bytes   the resolver's reply; the id is made to match
 *   N          no resolver answers
 */
#include "lib/test.h"

#include "common/target.h"
#include "query.h"
#include "rules.h"

static struct guest *guest;
static struct query query;
static bool is_asking;

void lookup_start(struct lookup *lookup, void (*done)(struct lookup *))
{
	const char *name = lookup->key.name, *suffix = strchr(name, '\0');
	struct dns_question sent;

	suffix -= MIN(strlen(name), strlen(OPEN_SUFFIX));
	assert_true(strcmp(name, MIRROR) == 0 || strcmp(suffix, OPEN_SUFFIX) == 0);
	dns_write_query(&lookup->query, name, lookup->key.type);
	assert_int_equal(dns_read_query(buf_reader(&lookup->query), &sent), ns_r_noerror);
	assert_string_equal(sent.name, name);
	lookup->done = done;
	is_asking = true;
}

void lookup_stop(struct lookup *lookup)
{
	buf_free(&lookup->query);
	buf_free(&lookup->reply);
	is_asking = false;
}

static void check_reply(struct query *done)
{
	struct dns_addresses addresses;

	is_asking = false;
	if (!done->reply.len)
		return;
	assert_in_range(done->reply.len, NS_HFIXEDSZ, done->reply_max);
	assert_memory_equal(done->reply.data, done->message.data, NS_INT16SZ);
	dns_read_reply(buf_reader(&done->reply), &addresses);
	for (uint32_t i = 0; done->question.type == ns_t_a && i < addresses.count; i++)
		assert_false(policy_is_special(addresses.list[i]));
}

static void ask(struct reader message, size_t reply_max)
{
	struct dns_question question;

	dns_read_query(message, &question); /* in place, where a read beyond its end would show */
	if (query_start(&query, guest, message, reply_max, check_reply))
		check_reply(&query);
}

static void ask_on_stream(struct reader args)
{
	AUTO_BUF struct buf in = { 0 }, out = { 0 };
	struct reader message;

	buf_add(&in, args.at, args.left);
	if (!dns_unframe(&in, &message))
		return;
	ask(message, NS_MAXMSG);
	dns_frame(&out, &query.message);
	assert_in_range(out.len, NS_INT16SZ, in.len);
	assert_memory_equal(out.data, in.data, out.len);
}

/* It takes what lookup.c would. */
static void answer(struct reader args)
{
	struct lookup *lookup = &query.lookup;
	AUTO_FREE uint8_t *bytes = memcpy(xcalloc(args.left, 1), args.at, args.left);
	const struct reader reply = reader_of(bytes, args.left);
	struct dns_addresses addresses;
	int code;

	memcpy(bytes, lookup->query.data, MIN(args.left, NS_INT16SZ));
	if (!dns_answers(reply, &lookup->query) || dns_is_truncated(reply))
		return;
	code = dns_read_reply(reply, &addresses);
	if (code != ns_r_noerror && code != ns_r_nxdomain)
		return;
	buf_add(&lookup->reply, reply.at, reply.left);
	lookup->done(lookup);
}

static void step(uint8_t op, struct reader args)
{
	if (op == 'Q')
		ask(args, NS_PACKETSZ);
	else if (op == 'S')
		ask_on_stream(args);
	else if (op == 'R' && is_asking)
		answer(args);
	else if (op == 'N' && is_asking)
		query.lookup.done(&query.lookup);
}

static void setup(void)
{
	guest = rules_setup();
}

static void end(void)
{
	query_stop(&query);
}

const struct target target = { setup, .step = step, .end = end };
