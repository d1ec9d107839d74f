/*
 * lookup.c - a stub resolver: each resolver in turn, from a new port each time, with a short
 * memory, so that the connection that follows a guest's lookup needs no second one.
 */
#include "lookup.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "lib/clock.h"

#define TRY_MS 1500
#define STREAM_TRY_MS 5000
#define ROUNDS 2
#define REMEMBERED_MAX 256
#define REMEMBER_S 30

static struct memory {
	struct lookup_key key;
	struct buf reply;
	uint64_t until_ms;
} memories[REMEMBERED_MAX];
static size_t oldest;

static bool is_same(const struct lookup_key *a, const struct lookup_key *b)
{
	return a->type == b->type && a->optional == b->optional && strcmp(a->name, b->name) == 0 &&
	       memcmp(&a->resolvers, &b->resolvers, sizeof(a->resolvers)) == 0;
}

static const struct memory *recall(const struct lookup_key *key)
{
	uint64_t now_ms = clock_mono_ms();

	for (const struct memory *memory = memories; memory < memories + REMEMBERED_MAX; memory++)
		if (memory->until_ms > now_ms && is_same(&memory->key, key))
			return memory;
	return NULL;
}

static void remember(const struct lookup *lookup)
{
	struct memory *memory = &memories[oldest];
	struct dns_addresses addresses;
	uint64_t seconds;

	dns_read_reply(buf_reader(&lookup->reply), &addresses);
	seconds = !lookup->reply.len && lookup->key.optional ? REMEMBER_S
							     : MIN(addresses.ttl_s, REMEMBER_S);
	if (!seconds || lookup->reply.len > NS_PACKETSZ)
		return;
	oldest = (oldest + 1) % REMEMBERED_MAX;
	buf_free(&memory->reply);
	buf_add(&memory->reply, lookup->reply.data, lookup->reply.len);
	memory->key = lookup->key;
	memory->until_ms = clock_mono_ms() + seconds * 1000;
}

void lookup_forget_all(void)
{
	for (size_t i = 0; i < REMEMBERED_MAX; i++)
		buf_free(&memories[i].reply);
	memset(memories, 0, sizeof(memories));
}

static void end_try(struct lookup *lookup)
{
	timer_stop(&lookup->timer);
	watch_close(&lookup->datagrams);
	stream_close(&lookup->stream);
}

static void on_done(struct timer *timer)
{
	struct lookup *lookup = CONTAINER_OF(timer, struct lookup, timer);

	lookup->done(lookup);
}

static void finish(struct lookup *lookup)
{
	end_try(lookup);
	remember(lookup);
	timer_start(&lookup->timer, 0, on_done);
}

static void on_next_try(struct timer *timer);

static void give_up_try(struct lookup *lookup)
{
	end_try(lookup);
	timer_start(&lookup->timer, 0, on_next_try);
}

static void take_reply(struct lookup *lookup, struct reader reply)
{
	struct dns_addresses addresses;
	int code = dns_read_reply(reply, &addresses);

	if (code != ns_r_noerror && code != ns_r_nxdomain) {
		give_up_try(lookup);
		return;
	}
	buf_add(&lookup->reply, reply.at, reply.left);
	finish(lookup);
}

static void on_stream(struct stream *stream)
{
	struct lookup *lookup = CONTAINER_OF(stream, struct lookup, stream);
	struct reader reply;
	bool is_whole;

	while (stream_pump(stream))
		continue;
	is_whole = dns_unframe(&stream->in, &reply);
	if (is_whole && dns_answers(reply, &lookup->query))
		take_reply(lookup, reply);
	else if (is_whole || stream->ended)
		give_up_try(lookup);
}

static uint32_t present_resolver(const struct lookup *lookup)
{
	const struct resolvers *resolvers = &lookup->key.resolvers;

	return resolvers->addresses[(lookup->tries - 1) % resolvers->count];
}

static void ask_over_tcp(struct lookup *lookup)
{
	struct error err;

	end_try(lookup);
	if (stream_dial(&lookup->stream, present_resolver(lookup), DNS_PORT, on_stream, &err) < 0) {
		give_up_try(lookup);
		return;
	}
	dns_frame(&lookup->stream.out, &lookup->query);
	timer_start(&lookup->timer, STREAM_TRY_MS, on_next_try);
}

static void on_datagram(struct watch *watch, UNUSED uint32_t events)
{
	struct lookup *lookup = CONTAINER_OF(watch, struct lookup, datagrams);
	uint8_t bytes[4 * KIB];
	ssize_t len = recv(watch->fd, bytes, sizeof(bytes), 0);
	struct reader reply = reader_of(bytes, (size_t)MAX(len, 0));

	if (len < 0 && errno != EAGAIN)
		give_up_try(lookup);
	else if (!dns_answers(reply, &lookup->query))
		return;
	else if (dns_is_truncated(reply))
		ask_over_tcp(lookup);
	else
		take_reply(lookup, reply);
}

static void try_next(struct lookup *lookup)
{
	AUTO_FD int fd = -1;
	struct error err;

	end_try(lookup);
	if (lookup->tries++ == lookup->key.resolvers.count * (lookup->key.optional ? 1 : ROUNDS)) {
		finish(lookup);
		return;
	}
	buf_free(&lookup->query);
	dns_write_query(&lookup->query, lookup->key.name, lookup->key.type);
	fd = address_connect(SOCK_DGRAM, present_resolver(lookup), DNS_PORT, &err);
	if (fd < 0 || send(fd, lookup->query.data, lookup->query.len, 0) < 0 ||
	    watch_start(&lookup->datagrams, fd, EPOLLIN, on_datagram, &err) < 0) {
		give_up_try(lookup);
		return;
	}
	take_fd(&fd);
	timer_start(&lookup->timer, TRY_MS, on_next_try);
}

static void on_next_try(struct timer *timer)
{
	try_next(CONTAINER_OF(timer, struct lookup, timer));
}

void lookup_start(struct lookup *lookup, void (*done)(struct lookup *))
{
	const struct memory *memory = recall(&lookup->key);

	lookup_stop(lookup);
	lookup->done = done;
	lookup->tries = 0;
	if (!memory) {
		try_next(lookup);
		return;
	}
	buf_add(&lookup->reply, memory->reply.data, memory->reply.len);
	timer_start(&lookup->timer, 0, on_done);
}

void lookup_stop(struct lookup *lookup)
{
	end_try(lookup);
	buf_free(&lookup->query);
	buf_free(&lookup->reply);
}
