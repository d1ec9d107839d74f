/*
 * fleet.c - a sorted array of nodes. An entry is the fields of struct node_record; a later release
 * may add more at the end.
 * Runs in: supervisor.
 */
#include "node/fleet.h"

#include <string.h>

#include "lib/policy.h"
#include "node/census.h"
#include "node/mirror.h"
#include "node/parcel.h"

/* A node begins with its candidate, and that with its id. */
static struct candidate **nodes;
static size_t count;

static struct node *node_of(struct candidate *candidate)
{
	return CONTAINER_OF(candidate, struct node, candidate);
}

/* Of the first whose id is not before this one. */
static size_t index_of(const char *id)
{
	size_t low = 0;

	for (size_t high = count; low < high;)
		if (strcmp(nodes[(low + high) / 2]->id, id) < 0)
			low = (low + high) / 2 + 1;
		else
			high = (low + high) / 2;
	return low;
}

size_t fleet_count(void)
{
	return count;
}

struct node *fleet_at(size_t index)
{
	return index < count ? node_of(nodes[index]) : NULL;
}

struct node *fleet_after(const struct node *node)
{
	return fleet_at(index_of(node->record.id) + 1);
}

struct node *fleet_find(const char *id)
{
	struct node *node = fleet_at(index_of(id));

	return node && strcmp(node->record.id, id) == 0 ? node : NULL;
}

struct node *fleet_find_maker(const char *text)
{
	for (size_t i = 0; i < count; i++)
		if (strncmp(node_of(nodes[i])->record.mark, text, MARK_SIZE - 1) == 0)
			return node_of(nodes[i]);
	return NULL;
}

struct node *fleet_own(void)
{
	struct node *own = fleet_find(membership->node);

	return own && strcmp(own->record.mark, membership->mark) == 0 ? own : NULL;
}

struct node *fleet_leader(void)
{
	struct node *oldest = NULL;

	for (size_t i = 0; i < count; i++) {
		struct node *node = node_of(nodes[i]);

		if (node->live_revision && (!oldest || node->live_revision < oldest->live_revision))
			oldest = node;
	}
	return oldest;
}

bool fleet_is_own(const struct node *node)
{
	return node && strcmp(node->record.id, membership->node) == 0;
}

bool fleet_is_leading(void)
{
	return fleet_is_own(fleet_leader());
}

bool fleet_is_ready_to_go(const struct node *node)
{
	return node->record.is_leaving && (node->record.is_drained || node->record.is_lost) &&
	       count > 1;
}

void fleet_propose(struct proposal *proposal, const struct node *node,
		   const struct node_record *record)
{
	AUTO_BUF struct buf body = { 0 };

	buf_text(&body, record->id);
	buf_text(&body, record->labels);
	buf_u32(&body, record->address);
	buf_text(&body, record->version);
	buf_text(&body, record->images);
	parcel_add_processor(&body, &record->processor);
	buf_u8(&body, record->is_drained);
	buf_u8(&body, record->is_draining);
	buf_u8(&body, record->is_leaving);
	buf_u8(&body, record->is_lost);
	buf_text(&body, record->seat);
	buf_text(&body, record->etcd_peers);
	buf_u8(&body, record->has_vote);
	buf_text(&body, record->ca);
	proposal_put(proposal,
		     &(struct etcd_entry){ KIND_NODE, record->mark, node ? node->revision : 0,
					   .body = buf_reader(&body) });
}

static struct node_record decode(const struct etcd_entry *entry)
{
	struct node_record record = { 0 };
	struct reader r = entry->body;

	TEXT_COPY(record.mark, entry->name);
	TEXT_COPY(record.id, reader_text(&r));
	TEXT_COPY(record.labels, reader_text(&r));
	record.address = reader_u32(&r);
	TEXT_COPY(record.version, reader_text(&r));
	TEXT_COPY(record.images, reader_text(&r));
	record.processor = parcel_read_processor(&r);
	record.is_drained = reader_u8(&r);
	record.is_draining = reader_u8(&r);
	record.is_leaving = reader_u8(&r);
	record.is_lost = reader_u8(&r);
	TEXT_COPY(record.seat, reader_text(&r));
	TEXT_COPY(record.etcd_peers, reader_text(&r));
	record.has_vote = reader_u8(&r);
	TEXT_COPY(record.ca, reader_text(&r));
	return record;
}

static struct node *add(const char *id)
{
	const size_t index = index_of(id);
	struct node *node = xcalloc(1, sizeof(*node));

	TEXT_COPY(node->candidate.id, id);
	nodes = (struct candidate **)xreallocarray((void *)nodes, count + 1, sizeof(void *));
	memmove((void *)(nodes + index + 1), (void *)(nodes + index),
		(count++ - index) * sizeof(void *));
	nodes[index] = &node->candidate;
	return node;
}

static void drop(struct node *node)
{
	const size_t index = index_of(node->record.id);

	census_forget(node);
	memmove((void *)(nodes + index), (void *)(nodes + index + 1),
		(--count - index) * sizeof(void *));
	free(node);
}

static void take_lease(struct node *node)
{
	const struct etcd_entry *live = mirror_find(KIND_LIVE, node->record.id);

	node->live_revision = live ? live->revision : 0;
	if (live)
		node->missed_ms = 0;
	if (fleet_is_own(node))
		proposal_set_fence(node->live_revision);
}

void fleet_take(enum kind kind, const char *name)
{
	const struct etcd_entry *entry = kind == KIND_NODE ? mirror_find(KIND_NODE, name) : NULL;
	const struct node_record record = entry ? decode(entry) : (struct node_record){ 0 };
	struct node *node = kind == KIND_NODE ? fleet_find_maker(name) : fleet_find(name);

	if (kind == KIND_NODE && node && strcmp(node->record.id, record.id) != 0) {
		drop(node);
		node = NULL;
	}
	if (entry && !node && !fleet_find(record.id))
		node = add(record.id);
	if (entry && node) {
		node->record = record;
		node->revision = entry->revision;
		node->candidate.processor = record.processor;
		TEXT_COPY(node->candidate.labels, record.labels);
	}
	if (node && node->record.is_lost) {
		census_forget(node);
		node->report = (struct node_report){ 0 };
	}
	if (node)
		take_lease(node);
}

struct control_node fleet_describe(const struct node *node)
{
	const struct node_record *record = &node->record;
	const struct node_report *report = &node->report;
	struct control_node out = {
		.address = record->address,
		.state = record->is_lost	? NODE_LOST
			 : !node->live_revision ? NODE_UNREACHABLE
			 : record->is_leaving	? NODE_LEAVING
			 : !record->is_draining ? NODE_ACTIVE
			 : record->is_drained	? NODE_DRAINED
						: NODE_DRAINING,
		.runs_etcd = record->has_vote,
		.is_ready = report->is_ready && node->live_revision,
		.running = report->running,
		.paused = report->paused,
		.pinned = report->pinned,
		.unshared = report->unshared,
		.checkpointed = report->checkpointed,
		.mapped = report->mapped,
		.cpus = node->candidate.load.cpus,
		.memory_total_mib = node->candidate.load.memory_total_mib,
		.memory_available_mib = node->candidate.load.memory_available_mib,
	};

	TEXT_COPY(out.id, record->id);
	TEXT_COPY(out.version, record->version);
	TEXT_COPY(out.labels, record->labels);
	TEXT_COPY(out.problem, report->problem);
	return out;
}

void fleet_list(struct buf *out)
{
	buf_text(out, membership->node);
	for (size_t i = 0; i < count; i++)
		buf_text(out, nodes[i]->id);
}

static void add_url(struct buf *urls, uint32_t address)
{
	char text[POLICY_ADDRESS_SIZE];

	policy_format_address(address, text);
	buf_printf(urls, "%shttps://%s:%d", urls->len ? "," : "", text, ETCD_CLIENT_PORT);
}

/* Each node begins with the member that follows it, which spreads their watches. */
char *fleet_etcd_urls(void)
{
	const struct charter *charter = &membership->charter;
	const size_t first = index_of(membership->node);
	AUTO_BUF struct buf urls = { 0 };

	if (!charter_has_own_etcd(charter))
		return xstrdup(charter->settings[SETTING_ETCD_URLS]);
	for (size_t i = 0; i < count; i++) {
		const struct node_record *record = &fleet_at((first + i) % count)->record;

		if (*record->seat)
			add_url(&urls, record->address);
	}
	if (!urls.len && membership->is_founder)
		add_url(&urls, membership->address);
	return urls.len ? xmemdup(urls.data, urls.len) : xstrdup(charter->seeds);
}

struct node *fleet_place(struct wish *wish, struct error *err)
{
	static uint64_t random;
	struct candidate *chosen;

	if (!random)
		secret_bytes(&random, sizeof(random));
	for (size_t i = 0; i < count; i++) {
		const struct node *node = node_of(nodes[i]);

		/* Work that has an affinity must not follow figures that differ from node to node.
		 */
		nodes[i]->is_open = (node->live_revision || fleet_is_own(node)) &&
				    !node->record.is_draining && !node->record.is_lost &&
				    (node->report.is_ready || *wish->affinity);
	}
	wish->placer = membership->node;
	chosen = placement_choose(nodes, count, wish, &random, err);
	return chosen ? node_of(chosen) : NULL;
}
