/*
 * steering.c - giving up silent nodes, removing those that leave, and deleting what is left over.
 * Runs in: supervisor.
 */
#include "node/steering.h"

#include <string.h>

#include "lib/clock.h"
#include "lib/log.h"
#include "node/council.h"
#include "node/fleet.h"
#include "node/footing.h"
#include "node/holding.h"
#include "node/mirror.h"
#include "node/sweep.h"

#define TIDY_MS 5000

static struct {
	bool is_busy, is_sweeping;
	uint64_t tidy_ms, swept_ms;
	struct job sweep;
	struct {
		char node[NODE_ID_SIZE];
		const char *action, *detail;
	} told; /* of the proposal in progress */
} steering;

static void on_decided(UNUSED void *context, const struct error *failure)
{
	steering.is_busy = false;
	if (!failure)
		event_emit((struct event_source){ "", ACTOR_SYSTEM, steering.told.node,
						  strcmp(steering.told.action, "node.lost") == 0 },
			   steering.told.action, "%s", steering.told.detail);
}

static void decide(struct proposal *proposal, const struct node *node, const char *action,
		   const char *detail)
{
	TEXT_COPY(steering.told.node, node->record.id);
	steering.told.action = action;
	steering.told.detail = detail;
	steering.is_busy = true;
	proposal_start(proposal, on_decided, NULL);
}

/* One that still reports has lost only etcd, and its sandboxes can be reached. */
static bool is_overdue(struct node *node)
{
	const struct charter *charter = &membership->charter;
	const uint64_t now = clock_mono_ms();

	if (node->live_revision || node->record.is_lost)
		return false;
	node->missed_ms = node->missed_ms ? node->missed_ms : now;
	return now - MAX(node->missed_ms, node->heard_ms) >=
	       (charter->periods.lost_s - charter_lease_s(charter)) * 1000UL;
}

static void judge(struct node *node)
{
	struct node_record record = node->record;
	struct proposal proposal = { 0 };

	if (is_overdue(node) && !steering.is_busy) {
		record.is_lost = true;
		proposal_guard(&proposal, KIND_LIVE, record.id, 0);
		fleet_propose(&proposal, node, &record);
		decide(&proposal, node, "node.lost", "with the sandboxes that were running on it");
	} else if (fleet_is_ready_to_go(node) && !*record.seat && !steering.is_busy) {
		proposal_delete(&proposal, KIND_NODE, record.mark, node->revision);
		decide(&proposal, node, "node.removed", "it is no longer in the cluster");
	}
}

/* A keeper sees to the expiry of its own. */
static bool is_left_over(const struct etcd_entry *entry)
{
	const struct berth berth = holding_read(entry);
	const struct node *node = fleet_find(berth.node);

	if (!berth.is_stored)
		return !node;
	return (!node || node->record.is_lost) && holding_has_expired(&berth);
}

static void tidy(void)
{
	struct proposal proposal = { 0 };

	MIRROR_EACH(entry, KIND_SANDBOX)
		if (!proposal_is_full(&proposal) && is_left_over(entry))
			proposal_delete(&proposal, KIND_SANDBOX, entry->name, entry->revision);
	MIRROR_EACH(entry, KIND_TOKEN) {
		struct reader body = entry->body;

		if (!proposal_is_full(&proposal) && reader_u64(&body) <= clock_wall_ms())
			proposal_delete(&proposal, KIND_TOKEN, entry->name, entry->revision);
	}
	footing_prune(&proposal);
	steering.tidy_ms = clock_mono_ms() + (proposal_is_full(&proposal) ? 0 : TIDY_MS);
	proposal_try(&proposal, &steering.is_busy);
}

static int sweep(UNUSED struct job *job, struct error *err)
{
	return sweep_run(err);
}

static void on_swept(UNUSED struct job *job, const struct error *failure)
{
	steering.is_sweeping = false;
	steering.swept_ms = clock_mono_ms();
	if (failure)
		log_line("S3 was not swept: %s", failure->text);
}

void steering_tick(bool is_leading)
{
	const uint64_t now = clock_mono_ms();

	if (!is_leading || !steering.swept_ms) {
		steering.swept_ms = now;
		for (size_t i = 0; i < fleet_count(); i++)
			fleet_at(i)->missed_ms = 0;
		return;
	}
	for (size_t i = 0; i < fleet_count(); i++)
		judge(fleet_at(i));
	if (charter_has_own_etcd(&membership->charter))
		council_tick();
	if (!steering.is_busy && now >= steering.tidy_ms)
		tidy();
	if (!steering.is_sweeping &&
	    now - steering.swept_ms >= membership->charter.periods.sweep_s * 1000UL) {
		steering.is_sweeping = true;
		job_start(&steering.sweep, sweep, on_swept);
	}
}
