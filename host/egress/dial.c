/*
 * dial.c - from a name to a connection. The address that a guest dialled has no say in where a
 * name leads, and the address that was checked is the one that is dialled.
 */
#include "dial.h"

#include <ctype.h>
#include <string.h>

#include "tls.h"

#define NEXT_ADDRESS_MS 4000 /* the last one has as long as the owner waits */

static void give_up(struct dial *dial)
{
	if (dial->through_proxy)
		error_wrap(&dial->error, "the upstream proxy");
	dial_stop(dial);
	dial->state = DIAL_FAILED;
}

static void on_slow(struct timer *timer);

/* Moves on to the next address. If there is none, the last error stands. */
static void connect_next(struct dial *dial)
{
	struct destination *to = dial->to;
	uint16_t port = dial->through_proxy ? team_proxy(to->guest)->port : to->port;

	stream_close(dial->stream);
	timer_stop(&dial->timer);
	while (dial->tried < dial->addresses.count) {
		uint32_t address = dial->addresses.list[dial->tried++];

		if (!dial->through_proxy)
			to->address = address;
		if (stream_dial(dial->stream, address, port, dial->wake, &dial->error) < 0)
			continue;
		if (dial->tried < dial->addresses.count)
			timer_start(&dial->timer, NEXT_ADDRESS_MS, on_slow);
		dial->state = DIAL_CONNECTING;
		return;
	}
	give_up(dial);
}

static void on_slow(struct timer *timer)
{
	struct dial *dial = CONTAINER_OF(timer, struct dial, timer);

	connect_next(dial);
	dial->wake(dial->stream);
}

/*
 * Leaves the addresses that `to` may have. If that is none, `error` has the first one's rule. What
 * goes to a proxy cannot be inspected, so a rule that asks for that does not allow one.
 */
static bool keep_allowed(struct dial *dial, struct destination to)
{
	struct dns_addresses *addresses = &dial->addresses;
	uint32_t kept = 0;

	for (uint32_t i = 0; i < addresses->count; i++) {
		struct policy_answer answer;

		to.address = addresses->list[i];
		answer = destination_decide(&to, NULL, NULL);
		if (answer.allowed && !(dial->through_proxy && answer.inspect))
			addresses->list[kept++] = to.address;
		else if (i == 0)
			fail(&dial->error, ERR_FORBIDDEN, "%s", answer.rule);
	}
	addresses->count = kept;
	return kept;
}

static void resolve(struct dial *dial, const struct guest *guest, const char *name,
		    void (*done)(struct lookup *))
{
	struct lookup_key *key = &dial->lookup.key;

	key->resolvers = team_resolvers(guest);
	key->type = ns_t_a;
	key->optional = !dial->through_proxy && team_proxy(dial->to->guest);
	TEXT_COPY(key->name, name);
	dial->state = DIAL_RESOLVING;
	lookup_start(&dial->lookup, done);
}

static void take_addresses(struct dial *dial)
{
	const struct lookup *lookup = &dial->lookup;

	dns_read_reply(buf_reader(&lookup->reply), &dial->addresses);
	fail(&dial->error, ERR_UNAVAILABLE, "%s %s",
	     lookup->reply.len ? "there is no address for" : "no resolver answered for",
	     lookup->key.name);
}

static bool is_site_proxy(const struct policy_proxy *proxy)
{
	return proxy == &team_ceiling()->proxy;
}

/* The administrator's proxy may be anywhere. A request's must lie within the ceiling. */
static void connect_to_proxy(struct dial *dial)
{
	const struct policy_proxy *proxy = team_proxy(dial->to->guest);
	struct destination by_ceiling = { .port = proxy->port };

	address_clean_name(proxy->host, by_ceiling.name);
	if (!is_site_proxy(proxy))
		keep_allowed(dial, by_ceiling);
	connect_next(dial);
}

static void on_proxy_resolved(struct lookup *lookup)
{
	struct dial *dial = CONTAINER_OF(lookup, struct dial, lookup);

	take_addresses(dial);
	connect_to_proxy(dial);
	dial->wake(dial->stream);
}

static void route(struct dial *dial)
{
	struct destination *to = dial->to;
	const struct policy_proxy *proxy = team_proxy(to->guest);
	struct dns_addresses *addresses = &dial->addresses;

	to->address = addresses->list[0];
	if (!keep_allowed(dial, *to)) {
		give_up(dial);
		return;
	}
	to->address = addresses->list[0];
	if (proxy && is_site_proxy(proxy) && policy_is_special(to->address)) {
		/* The site's own hosts are dialled directly, but nothing else may go that way. */
		for (uint32_t i = 1; i < addresses->count; i++)
			if (!policy_is_special(addresses->list[i]))
				addresses->count = i;
		proxy = NULL;
	}
	dial->through_proxy = proxy;
	if (!proxy) {
		connect_next(dial);
	} else if (policy_parse_address(proxy->host, &addresses->list[0])) {
		addresses->count = 1;
		connect_to_proxy(dial);
	} else {
		resolve(dial, NULL, proxy->host, on_proxy_resolved);
	}
}

/* A proxy would take "0x7f.1" for an address, and "localhost" for itself. */
static bool may_proxy_resolve(const char *name)
{
	const char *dot = strrchr(name, '.'), *top = dot ? dot + 1 : name;

	return !isdigit((unsigned char)*top) && strcmp(top, "localhost") != 0;
}

static void on_resolved(struct lookup *lookup)
{
	struct dial *dial = CONTAINER_OF(lookup, struct dial, lookup);

	take_addresses(dial);
	if (!dial->addresses.count && lookup->key.optional && may_proxy_resolve(dial->to->name))
		dial->addresses =
			(struct dns_addresses){ .count = 1, .list = { EGRESS_STAND_IN_ADDRESS } };
	route(dial);
	dial->wake(dial->stream);
}

void dial_start(struct dial *dial, struct destination *to, struct stream *stream,
		void (*wake)(struct stream *))
{
	*dial = (struct dial){ .to = to, .stream = stream, .wake = wake };
	if (*to->name) {
		resolve(dial, to->guest, to->name, on_resolved);
		return;
	}
	dial->addresses = (struct dns_addresses){ .count = 1, .list = { to->address } };
	route(dial);
}

static int secure_proxy(struct dial *dial)
{
	const struct policy_proxy *proxy = team_proxy(dial->to->guest);
	SSL *ssl;

	if (!proxy->tls)
		return 0;
	ssl = tls_new_client(*proxy->tls_name ? proxy->tls_name : proxy->host, proxy->tls_ca,
			     &dial->error);
	return ssl ? stream_start_tls(dial->stream, ssl, &dial->error) : -1;
}

static bool await_connection(struct dial *dial)
{
	const struct stream *stream = dial->stream;

	if (stream->connected) {
		timer_stop(&dial->timer);
		dial->state = dial->through_proxy ? DIAL_NEGOTIATING : DIAL_CONNECTED;
		if (dial->through_proxy && secure_proxy(dial) < 0)
			give_up(dial);
	} else if (stream->ended) {
		fail(&dial->error, ERR_UNAVAILABLE, "connect: %s", stream->fault);
		connect_next(dial);
	} else {
		return false;
	}
	return true;
}

static bool negotiate(struct dial *dial)
{
	unsigned stage = dial->upstream.stage;
	int result = upstream_step(&dial->upstream, team_proxy(dial->to->guest), dial->to,
				   dial->stream, &dial->error);

	if (result < 0)
		give_up(dial);
	else if (result > 0)
		dial->state = DIAL_CONNECTED;
	return result || dial->upstream.stage != stage;
}

bool dial_step(struct dial *dial)
{
	if (dial->state == DIAL_CONNECTING)
		return await_connection(dial);
	return dial->state == DIAL_NEGOTIATING && negotiate(dial);
}

void dial_stop(struct dial *dial)
{
	lookup_stop(&dial->lookup);
	timer_stop(&dial->timer);
	upstream_free(&dial->upstream);
	dial->state = DIAL_IDLE;
}
