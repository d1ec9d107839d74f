/*
 * lookup.c - one DNS question, to every resolver.
 * Runs in: fetcher. Trusts: no reply.
 */
#include "lookup.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "egress/dns.h"
#include "lib/clock.h"

#define ROUNDS 4

struct lookup {
	struct buf query;
	struct pollfd resolvers[POLICY_RESOLVERS_MAX]; /* -1 once there is no hope of one */
	size_t hopeful;
	bool is_settled;
	struct fetcher_addresses *found;
};

static void give_up_on(struct lookup *lookup, struct pollfd *resolver)
{
	resolver->fd = -1;
	lookup->hopeful--;
}

static void take_reply(struct lookup *lookup, struct pollfd *resolver, struct reader reply)
{
	struct fetcher_addresses *found = lookup->found;
	struct dns_addresses addresses;
	const int code = dns_read_reply(reply, &addresses);

	found->count = code == ns_r_noerror ? MIN(addresses.count, FETCHER_ADDRESSES_MAX) : 0;
	memcpy(found->list, addresses.list, found->count * sizeof(*found->list));
	if (!found->count &&
	    (dns_is_truncated(reply) || (code != ns_r_noerror && code != ns_r_nxdomain))) {
		error_set(&found->error, ERR_UNAVAILABLE, "%s",
			  dns_is_truncated(reply) ? "the resolver's answer is too long for UDP"
						  : "the resolver failed, or refused");
		give_up_on(lookup, resolver);
		return;
	}
	error_set(&found->error, ERR_UNAVAILABLE, "%s",
		  code == ns_r_nxdomain ? "the resolver knows no such name"
					: "it has no IPv4 address");
	lookup->is_settled = true;
}

static void receive(struct lookup *lookup, struct pollfd *resolver)
{
	uint8_t bytes[4 * KIB];
	const ssize_t len = recv(resolver->fd, bytes, sizeof(bytes), MSG_DONTWAIT);

	if (len < 0 && errno != EAGAIN)
		give_up_on(lookup, resolver);
	else if (len > 0 && dns_answers(reader_of(bytes, (size_t)len), &lookup->query))
		take_reply(lookup, resolver, reader_of(bytes, (size_t)len));
}

static void run_round(struct lookup *lookup, int round_ms)
{
	const uint64_t end_ms = clock_mono_ms() + (uint64_t)round_ms;
	struct pollfd *const all = lookup->resolvers;

	for (size_t i = 0; i < POLICY_RESOLVERS_MAX; i++)
		if (all[i].fd >= 0 && send(all[i].fd, lookup->query.data, lookup->query.len, 0) < 0)
			give_up_on(lookup, &all[i]);
	for (uint64_t now_ms;
	     lookup->hopeful && !lookup->is_settled && (now_ms = clock_mono_ms()) < end_ms;) {
		poll(all, POLICY_RESOLVERS_MAX, (int)(end_ms - now_ms));
		for (size_t i = 0; i < POLICY_RESOLVERS_MAX && !lookup->is_settled; i++)
			if (all[i].revents)
				receive(lookup, &all[i]);
	}
}

void lookup_run(const char *name, int first_fd, int round_ms, struct fetcher_addresses *found)
{
	struct lookup lookup = { .hopeful = POLICY_RESOLVERS_MAX, .found = found };

	found->count = 0;
	error_set(&found->error, ERR_UNAVAILABLE, "no resolver answers");
	dns_write_query(&lookup.query, name, ns_t_a);
	for (int i = 0; i < POLICY_RESOLVERS_MAX; i++)
		lookup.resolvers[i] = (struct pollfd){ .fd = first_fd + i, .events = POLLIN };
	for (int round = 0; round < ROUNDS && !lookup.is_settled; round++)
		run_round(&lookup, round_ms);
	buf_free(&lookup.query);
}
