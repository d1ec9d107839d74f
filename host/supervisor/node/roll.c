/*
 * roll.c - worked out from the mirror. An admission is a KIND_TOKEN whose body goes on with a CA,
 * so it expires as a token does.
 * Runs in: supervisor.
 */
#include "node/roll.h"

#include <stdio.h>
#include <string.h>

#include "lib/clock.h"
#include "lib/log.h"
#include "node/courier.h"
#include "node/mirror.h"
#include "node/peer.h"
#include "uplink.h"

#define KNOCK_MS 2000

static struct {
	struct buf cas;
	char digest[2 * DIGEST_LEN + 1];
	bool is_current;
	size_t knocks;
	uint64_t knock_ms;
} roll;

void roll_take(void)
{
	roll.is_current = false;
}

const char *roll_cas(void)
{
	return (const char *)roll.cas.data;
}

const char *roll_digest(void)
{
	return roll.digest;
}

char *roll_etcd_cas(void)
{
	AUTO_BUF struct buf cas = { 0 };

	if (!charter_has_own_etcd(&membership->charter))
		return xstrdup("");
	for (size_t i = 0; i < fleet_count(); i++)
		if (*fleet_at(i)->record.seat)
			buf_printf(&cas, "%s", fleet_at(i)->record.ca);
	if (!cas.len)
		buf_printf(&cas, "%s%s", membership->ca.certificate, membership->charter.seed_cas);
	return xmemdup(cas.data, cas.len);
}

void roll_admit(struct proposal *proposal, const char *ca, uint64_t expires_ms)
{
	AUTO_BUF struct buf body = { 0 };

	buf_u64(&body, expires_ms);
	buf_text(&body, ca);
	proposal_put(proposal, &(struct etcd_entry){ KIND_TOKEN, entry_disguise("ca", ca).text,
						     .body = buf_reader(&body) });
}

int roll_enrol(struct proposal *proposal, struct node_record *record, struct error *err)
{
	const char *ca = membership->ca.certificate;
	const struct etcd_entry *admission = mirror_find(KIND_TOKEN, entry_disguise("ca", ca).text);

	if (!admission && !membership->is_founder)
		return fail(err, ERR_FORBIDDEN,
			    "its invitation has expired, or another has used it");
	if (admission)
		proposal_delete(proposal, KIND_TOKEN, admission->name, admission->revision);
	TEXT_COPY(record->ca, ca);
	return 0;
}

static int compare_texts(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Gives their number. Members come first, if tokens that were made at once have passed the limit.
 */
static size_t list_cas(const char *cas[NODES_MAX])
{
	size_t count = 0;

	if (!fleet_count())
		cas[count++] = membership->ca.certificate;
	for (size_t i = 0; i < fleet_count() && count < NODES_MAX; i++)
		cas[count++] = fleet_at(i)->record.ca;
	MIRROR_EACH(entry, KIND_TOKEN) {
		struct reader body = entry->body;

		reader_u64(&body);
		if (body.left && count < NODES_MAX)
			cas[count++] = reader_text(&body);
	}
	qsort((void *)cas, count, sizeof(*cas), compare_texts);
	return count;
}

static void tell_courier(void)
{
	static const char *cas[NODES_MAX];
	const size_t count = list_cas(cas);
	AUTO_FREE char *of_etcd = roll_etcd_cas();
	AUTO_BUF struct buf order = { 0 };
	uint8_t digest[DIGEST_LEN];

	buf_u64(&order, mirror_revision());
	buf_u64(&order, fleet_own() ? fleet_own()->revision : 0);
	buf_text(&order, of_etcd);
	buf_free(&roll.cas);
	for (size_t i = 0; i < count; i++) {
		secret_digest(cas[i], digest);
		buf_add(&order, digest, sizeof(digest));
		buf_add(&roll.cas, cas[i], strlen(cas[i]));
	}
	buf_u8(&roll.cas, 0);
	secret_digest(roll_cas(), digest);
	for (size_t i = 0; i < sizeof(digest); i++)
		snprintf(roll.digest + 2 * i, 3, "%02x", digest[i]);
	roll.is_current = courier_set_roll(buf_reader(&order));
}

static void close_to_guests(void)
{
	static uint32_t addresses[NODES_MAX];
	const size_t count = MIN(fleet_count(), NODES_MAX);
	struct error err;

	for (size_t i = 0; i < count; i++)
		addresses[i] = fleet_at(i)->record.address;
	if (uplink_set_nodes(addresses, count, &err) < 0) {
		log_line("close the other nodes to guests: %s", err.text);
		roll.is_current = false;
	}
}

void roll_tick(void)
{
	struct error ignored;

	if (!roll.is_current) {
		tell_courier();
		close_to_guests();
	}
	/* If etcd refuses this node because it has been removed, any other will say so. */
	if (fleet_own() && mirror_check(&ignored) < 0 && clock_mono_ms() >= roll.knock_ms) {
		roll.knock_ms = clock_mono_ms() + KNOCK_MS;
		peer_knock(fleet_at(roll.knocks++ % fleet_count()));
	}
}
