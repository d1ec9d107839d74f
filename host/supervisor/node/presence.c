/*
 * presence.c - at most one proposal at a time, each decided on the mirror as it is.
 * Runs in: supervisor.
 *
 * The leader gives a node up in a commit that needs its KIND_LIVE absent, and the node comes back
 * in one that needs its record unchanged. So it never comes back without knowing that it was given
 * up.
 */
#include "node/presence.h"

#include <string.h>

#include "job.h"
#include "lib/clock.h"
#include "node/courier.h"
#include "node/fleet.h"
#include "node/footing.h"
#include "node/holding.h"
#include "node/mirror.h"
#include "node/moving.h"
#include "node/roll.h"
#include "node/seat.h"

#define BEATS_IN_LEASE 4
#define RETRY_MS 500

static struct {
	struct job job;
	bool is_busy, has_lease;
	uint64_t due_ms;
} beat;

static struct job marking;
static struct error problem;
static bool is_busy;

int presence_check(struct error *err)
{
	if (fleet_own())
		return 0;
	return fail(err, ERR_UNAVAILABLE, "this node is still joining the cluster%s%s",
		    *problem.text ? ": " : "", problem.text);
}

static int renew(UNUSED struct job *job, struct error *err)
{
	return courier_ask(CLUSTER_BEAT, reader_of(NULL, 0), NULL, err);
}

static void on_renewed(UNUSED struct job *job, const struct error *failure)
{
	const uint64_t period_ms = charter_lease_s(&membership->charter) * 1000UL / BEATS_IN_LEASE;

	beat.is_busy = false;
	beat.has_lease = !failure;
	beat.due_ms = clock_mono_ms() + (failure ? RETRY_MS : period_ms);
}

static void describe(struct node_record *record)
{
	memset(record->version, 0, sizeof(record->version));
	TEXT_COPY(record->version, REDOUBT_VERSION);
	footing_list(record->images, sizeof(record->images));
	record->processor = processor_own();
}

static int take_new_mark(UNUSED struct job *job, struct error *err)
{
	struct membership next = *membership;
	struct db db = db_begin(err);

	secret_new_mark(next.mark);
	membership_store(&db, &next);
	return db_commit(&db);
}

static void on_marked(UNUSED struct job *job, const struct error *failure)
{
	if (failure)
		problem = *failure;
	else
		membership_restart();
	is_busy = false;
}

static int check_room(struct error *err)
{
	if (fleet_count() >= NODES_MAX)
		return fail(err, ERR_EXHAUSTED, "it is at its limit of %d nodes", NODES_MAX);
	FLEET_EACH(node)
		if (fleet_is_own(node) || node->record.address == membership->address)
			return fail(err, ERR_CONFLICT,
				    "node %s has the same id or address: have that one leave",
				    node->record.id);
	return 0;
}

static void enrol(struct proposal *proposal)
{
	const struct etcd_entry *charter = mirror_find(KIND_CHARTER, "");
	const struct etcd_entry *vault = mirror_find(KIND_VAULT, membership->node);
	struct node_record record = { .address = membership->address };
	AUTO_WIPE struct buf keys = { 0 };

	if (check_room(&problem) < 0 || (!charter && !membership->is_founder))
		return;
	if (mirror_find(KIND_NODE, membership->mark)) {
		is_busy = true;
		job_start(&marking, take_new_mark, on_marked);
		return;
	}
	if (roll_enrol(proposal, &record, &problem) < 0)
		return;
	TEXT_COPY(record.id, membership->node);
	TEXT_COPY(record.mark, membership->mark);
	TEXT_COPY(record.labels, membership->labels);
	describe(&record);
	if (!charter) {
		proposal_put(proposal, &(struct etcd_entry){
					       KIND_CHARTER, "",
					       .body = buf_reader(&membership->encoded_charter) });
		proposal_put(proposal, &(struct etcd_entry){ KIND_ERA, "0", .revision = 0 });
		seat_describe_first(&record);
	}
	vault_list_keys(&keys);
	fleet_propose(proposal, NULL, &record);
	proposal_put(proposal,
		     &(struct etcd_entry){ KIND_VAULT, record.id, vault ? vault->revision : 0,
					   .body = buf_reader(&keys) });
	proposal_put(proposal, &(struct etcd_entry){ KIND_LIVE, record.id, .revision = 0 });
	proposal->is_of_stranger = true;
}

static void come_back(struct proposal *proposal, const struct node *own)
{
	struct node_record record = own->record;

	if (record.is_lost)
		holding_forfeit_running();
	record.is_lost = false;
	fleet_propose(proposal, own, &record);
	proposal_put(proposal, &(struct etcd_entry){ KIND_LIVE, record.id, .revision = 0 });
	proposal->is_of_stranger = true;
}

static bool should_yield(const struct node *own)
{
	if (!own->record.is_draining || !fleet_is_leading())
		return false;
	FLEET_EACH(node)
		if (node->live_revision && !node->record.is_draining)
			return true;
	return false;
}

static void keep_up(struct proposal *proposal, const struct node *own, bool is_drained)
{
	const struct node_record *old = &own->record;
	struct node_record record = *old;

	describe(&record);
	record.is_drained = is_drained;
	if (seat_is_broken() && record.has_vote) { /* the leader then seats it afresh, or another */
		*record.seat = *record.etcd_peers = '\0';
		record.has_vote = false;
	}
	if (strcmp(record.version, old->version) != 0 || strcmp(record.images, old->images) != 0 ||
	    memcmp(&record.processor, &old->processor, sizeof(record.processor)) != 0 ||
	    record.is_drained != old->is_drained || record.has_vote != old->has_vote) {
		fleet_propose(proposal, own, &record);
	} else if (should_yield(own)) { /* by becoming the youngest */
		proposal_put(proposal, &(struct etcd_entry){ KIND_LIVE, record.id,
							     .revision = own->live_revision });
		proposal->is_of_stranger = true;
	}
}

void presence_tick(bool has_shared)
{
	const bool is_drained = has_shared && moving_tick();
	const struct node *own = fleet_own();
	struct proposal proposal = { 0 };
	struct error ignored;

	if (!beat.is_busy && clock_mono_ms() >= beat.due_ms) {
		beat.is_busy = true;
		job_start_now(&beat.job, renew, on_renewed);
	}
	if (is_busy || !beat.has_lease || mirror_check(&ignored) < 0)
		return;
	if (!own)
		enrol(&proposal);
	else if (!own->live_revision)
		come_back(&proposal, own);
	else
		keep_up(&proposal, own, is_drained);
	proposal_try(&proposal, &is_busy);
}
