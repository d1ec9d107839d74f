/*
 * follow.c - a watch, resumed where it broke. If etcd has compacted that revision away, all keys
 * are read again, in pages at one revision. Runs in: cluster.
 */
#include "follow.h"

#include <poll.h>
#include <string.h>

#include "etcd.h"
#include "gateway.h"
#include "lib/clock.h"

#define PAGE_KEYS 200 /* the largest values make a page of 40 MiB */
#define RETRY_MS 250
#define LAG_MAX_MS 3000

struct follower {
	struct exchange exchange;
	int fd;
	uint64_t revision; /* 0: all must be read */
	unsigned turn;
	size_t searched; /* of the reply, for a line's end */
	uint64_t in_step_ms; /* when it last delivered, or had nothing to */
};

static void add_pair(struct buf *steps, const json_t *pair, bool is_deleted)
{
	AUTO_BUF struct buf scratch = { 0 }, value = { 0 };
	const char *key = gateway_read_key(pair, &scratch);

	gateway_read_bytes(pair, "value", &value);
	if (key)
		step_add(steps, (struct step){ is_deleted ? STEP_DELETE : STEP_PUT, key,
					       gateway_read_number(pair, "mod_revision"),
					       buf_reader(&value) });
}

static int tell(const struct follower *follower, uint8_t flags, uint64_t revision,
		const struct buf *steps)
{
	AUTO_BUF struct buf news = { 0 };
	struct error ignored;

	buf_u8(&news, flags);
	buf_u64(&news, revision);
	buf_add(&news, steps->data, steps->len);
	return cluster_send(follower->fd, buf_reader(&news), &ignored);
}

static json_t *key_after(const json_t *pair)
{
	AUTO_BUF struct buf key = { 0 };

	gateway_read_bytes(pair, "key", &key);
	buf_u8(&key, 0);
	return gateway_bytes(buf_reader(&key));
}

static void read_whole(struct follower *follower)
{
	json_t *from = gateway_key("");
	uint64_t revision = 0;
	struct error err;

	for (uint8_t flags = NEWS_BEGINS_WHOLE; from; flags = 0) {
		AUTO_JSON json_t *page = gateway_call(
			"kv/range",
			json_pack("{so so so so}", "key", from, "range_end", gateway_end(), "limit",
				  gateway_number(PAGE_KEYS), "revision", gateway_number(revision)),
			true, &err);
		const json_t *pairs = json_object_get(page, "kvs");
		const size_t count = json_array_size(pairs);
		const bool has_more = count && json_is_true(json_object_get(page, "more"));
		AUTO_BUF struct buf steps = { 0 };

		revision = revision ? revision : gateway_read_revision(page);
		for (size_t i = 0; i < count; i++)
			add_pair(&steps, json_array_get(pairs, i), false);
		if (!page ||
		    tell(follower, has_more ? flags : flags | NEWS_ENDS, revision, &steps) < 0)
			return;
		from = has_more ? key_after(json_array_get(pairs, count - 1)) : NULL;
	}
	follower->revision = revision;
}

/* One reply of the watch, which holds whole revisions. False ends the watch. */
static bool take_line(struct follower *follower, const char *line, size_t len)
{
	AUTO_JSON json_t *reply = json_loadb(line, len, 0, NULL);
	const json_t *result = json_object_get(reply, "result");
	const json_t *events = json_object_get(result, "events");
	AUTO_BUF struct buf steps = { 0 };
	uint64_t revision = 0;

	if (gateway_read_number(result, "compact_revision"))
		follower->revision = 0;
	if (!result || !follower->revision || json_is_true(json_object_get(result, "canceled")))
		return false;
	for (size_t i = 0; i < json_array_size(events); i++) {
		const json_t *event = json_array_get(events, i),
			     *pair = json_object_get(event, "kv");
		const char *type = json_string_value(json_object_get(event, "type"));

		add_pair(&steps, pair, type && strcmp(type, "DELETE") == 0);
		revision = gateway_read_number(pair, "mod_revision");
	}
	if (revision <= follower->revision)
		return true;
	follower->revision = revision;
	if (tell(follower, NEWS_ENDS, revision, &steps) < 0)
		return false;
	follower->in_step_ms = clock_mono_ms();
	return true;
}

static bool is_wanted(const struct follower *follower, int wait_ms)
{
	return poll(&(struct pollfd){ .fd = follower->fd }, 1, wait_ms) <= 0;
}

/* A watch promises no delay. One that a read has overtaken is given up, as is its member. */
static bool goes_on(struct exchange *exchange)
{
	struct follower *follower = CONTAINER_OF(exchange, struct follower, exchange);
	struct buf *in = &exchange->reply;

	while (follower->searched < in->len) {
		const uint8_t *end =
			memchr(in->data + follower->searched, '\n', in->len - follower->searched);

		follower->searched = end ? 0 : in->len;
		follower->in_step_ms = clock_mono_ms();
		if (!end)
			break;
		if (!take_line(follower, (const char *)in->data, (size_t)(end - in->data)))
			return false;
		buf_consume(in, (size_t)(end - in->data) + 1);
	}
	if (etcd_newest() <= follower->revision)
		follower->in_step_ms = clock_mono_ms();
	return clock_mono_ms() - follower->in_step_ms < LAG_MAX_MS &&
	       follower->turn == gateway_turn() && is_wanted(follower, 0);
}

/*
 * It asks for the last revision again. A compaction at just the next one would otherwise take a
 * deletion with it, and give no error.
 */
static void watch(struct follower *follower)
{
	json_t *request =
		json_pack("{s{so so so}}", "create_request", "key", gateway_key(""), "range_end",
			  gateway_end(), "start_revision", gateway_number(follower->revision));
	struct error err;

	follower->exchange = (struct exchange){ .goes_on = goes_on };
	follower->turn = gateway_turn();
	follower->searched = 0;
	follower->in_step_ms = clock_mono_ms();
	if (gateway_stream("watch", request, &follower->exchange, &err) == 0)
		goes_on(&follower->exchange);
	else if (err.kind == ERR_EXHAUSTED)
		follower->revision = 0;
	buf_free(&follower->exchange.reply);
}

void follow_run(int fd, uint64_t revision)
{
	struct follower follower = { .fd = fd, .revision = revision };

	do {
		if (!follower.revision)
			read_whole(&follower);
		if (follower.revision)
			watch(&follower);
	} while (is_wanted(&follower, RETRY_MS));
}
