/*
 * cluster_calls.c - the cluster's state, its invitations, and changes to its nodes.
 * Runs in: supervisor.
 */
#include "node/cluster_calls.h"

#include <string.h>

#include "chore.h"
#include "handlers.h"
#include "lib/clock.h"
#include "node/departure.h"
#include "node/duty.h"
#include "node/fleet.h"
#include "node/mirror.h"
#include "node/roll.h"
#include "node/volumes.h"

#define TOKEN_LIFE_MS 3600000
#define CHANGE_TRIES 8

struct invitation {
	struct call *call;
	char secret[TOKEN_SIZE];
	uint64_t expires_ms;
};

struct admission {
	struct call *call;
	struct node_ca ca;
};

int cluster_require(struct error *err)
{
	if (!membership)
		return fail(err, ERR_CONFLICT,
			    "this appliance is in no cluster; `redoubt cluster init` makes one");
	return 0;
}

static void describe(struct control_cluster *cluster)
{
	const struct charter *charter = &membership->charter;
	struct error problem = { 0 };

	TEXT_COPY(cluster->id, charter->id);
	TEXT_COPY(cluster->s3_url, charter->settings[SETTING_S3_URL]);
	TEXT_COPY(cluster->s3_bucket, charter->settings[SETTING_S3_BUCKET]);
	cluster->has_own_etcd = charter_has_own_etcd(charter);
	cluster->periods = charter->periods;
	cluster->revision = mirror_revision();
	cluster->is_stale = mirror_check_fresh(&problem) < 0;
	if (duty_check(&problem) < 0 || mirror_check(&problem) < 0 || departure_check(&problem) < 0)
		TEXT_COPY(cluster->problem, problem.text);
}

static struct control_reply describe_node(const struct node *node, const struct node *leader)
{
	struct control_reply reply = { .node = fleet_describe(node) };

	reply.node.is_leader = node == leader;
	return reply;
}

int cluster_call_get(struct call *call, UNUSED struct error *err)
{
	const struct node *leader = fleet_leader();
	struct control_reply reply = { .cluster.revision = 0 };

	TEXT_COPY(reply.cluster.node, membership_node());
	if (membership)
		describe(&reply.cluster);
	FLEET_EACH(node) {
		struct control_reply item = describe_node(node, leader);

		call_item(call, &item, NULL);
	}
	call_done(call, &reply, NULL, -1);
	return 0;
}

static void on_invited(void *context, const struct error *failure)
{
	AUTO_FREE struct invitation *invitation = context;
	AUTO_WIPE struct buf tail = { 0 };

	buf_text(&tail, invitation->secret);
	explicit_bzero(invitation->secret, sizeof(invitation->secret));
	if (failure) {
		call_fail(invitation->call, failure);
		return;
	}
	chore_record(invitation->call, "cluster.invited", "a token for one node, for one hour");
	call_done(invitation->call, &(struct control_reply){ .revision = invitation->expires_ms },
		  &tail, -1);
}

int cluster_call_invite(struct call *call, struct error *err)
{
	struct proposal proposal = { 0 };
	struct invitation *invitation;
	size_t count = fleet_count();

	if (cluster_require(err) < 0)
		return -1;
	MIRROR_EACH(entry, KIND_TOKEN)
		count++;
	if (count >= NODES_MAX)
		return fail(err, ERR_EXHAUSTED,
			    "the cluster is at its limit of %d nodes and unused tokens", NODES_MAX);
	invitation = xcalloc(1, sizeof(*invitation));
	*invitation = (struct invitation){ call, .expires_ms = clock_wall_ms() + TOKEN_LIFE_MS };
	secret_hex(invitation->secret, sizeof(invitation->secret));
	proposal_put(&proposal,
		     &(struct etcd_entry){
			     KIND_TOKEN, entry_disguise("token", invitation->secret).text,
			     .body = reader_of(&invitation->expires_ms, sizeof(uint64_t)) });
	proposal_start(&proposal, on_invited, invitation);
	return 0;
}

static int refuse_token(struct error *err)
{
	return fail(err, ERR_UNAUTHENTICATED,
		    "the token is unknown, used or expired; `redoubt cluster token` makes another");
}

/* The new node's key is kept nowhere here. */
static void on_redeemed(void *context, const struct error *failure)
{
	AUTO_FREE struct admission *admission = context;
	struct charter charter = membership->charter;
	AUTO_FREE char *seeds = fleet_etcd_urls(), *seed_cas = roll_etcd_cas();
	AUTO_WIPE struct buf tail = { 0 };
	struct error err;

	charter.seeds = seeds;
	charter.seed_cas = seed_cas;
	charter_invite(&charter, &admission->ca, &tail);
	explicit_bzero(&admission->ca, sizeof(admission->ca));
	if (failure) {
		refuse_token(&err);
		call_fail(admission->call, failure->kind == ERR_CONFLICT ? &err : failure);
		return;
	}
	event_emit((struct event_source){ "", ACTOR_SYSTEM, "", false }, "cluster.redeemed",
		   "a token was exchanged for an invitation, with the cluster's charter");
	call_done(admission->call, NULL, &tail, -1);
}

int cluster_call_redeem(struct call *call, struct error *err)
{
	const char *secret = reader_text(&call->tail);
	const struct etcd_entry *entry =
		membership ? mirror_find(KIND_TOKEN, entry_disguise("token", secret).text) : NULL;
	struct reader body = entry ? entry->body : reader_of(NULL, 0);
	struct proposal proposal = { 0 };
	struct admission *admission;

	if (!entry || reader_u64(&body) <= clock_wall_ms())
		return refuse_token(err);
	admission = xcalloc(1, sizeof(*admission));
	admission->call = call;
	if (pki_make_node_ca(&admission->ca, err) < 0) {
		free(admission);
		return -1;
	}
	proposal_delete(&proposal, KIND_TOKEN, entry->name, entry->revision);
	roll_admit(&proposal, admission->ca.certificate, clock_wall_ms() + TOKEN_LIFE_MS);
	proposal_start(&proposal, on_redeemed, admission);
	return 0;
}

static void on_node_changed(void *context, const struct error *failure)
{
	struct call *call = context;
	const struct control_cluster_request *asked = &call->request.cluster;
	const struct node *node = fleet_find(asked->node);
	struct control_reply reply = { .node.state = NODE_LEAVING };

	if (failure && failure->kind == ERR_CONFLICT && ++call->route.tries < CHANGE_TRIES) {
		dispatch(call); /* the node had something to say of itself */
		return;
	}
	if (failure) {
		call_fail(call, failure);
		return;
	}
	TEXT_COPY(reply.node.id, asked->node);
	if (node)
		reply = describe_node(node, fleet_leader());
	event_emit((struct event_source){ "", call->key.id, asked->node, false },
		   call->request.op == OP_NODE_REMOVE ? "node.leaving" : "node.changed",
		   "%s; labels: %s",
		   node && !node->record.is_draining ? "not draining" : "draining",
		   reply.node.labels);
	call_done(call, &reply, NULL, -1);
}

static int amend(const struct control_request *request, struct node_record *record,
		 struct error *err)
{
	const struct control_cluster_request *asked = &request->cluster;
	const size_t volumes = volumes_count_on(record->id);
	const uint32_t pinned = fleet_find(record->id)->report.pinned;

	if (request->op == OP_NODE_REMOVE) {
		if (volumes && !asked->is_forced && fleet_count() > 1)
			return fail(
				err, ERR_CONFLICT,
				"the cluster would lose the %zu volumes on node %s: delete them, or "
				"force it",
				volumes, record->id);
		if (pinned && !asked->is_forced && fleet_count() > 1)
			return fail(err, ERR_CONFLICT,
				    "%u of the sandboxes on node %s cannot move, as no other has "
				    "their labels: kill them, or force it",
				    pinned, record->id);
		record->is_leaving = record->is_draining = true;
		return 0;
	}
	if (asked->sets_labels && placement_check_own_labels(asked->labels, err) < 0)
		return -1;
	if (asked->sets_labels)
		TEXT_COPY(record->labels, asked->labels);
	if (asked->draining == CHOICE_NO)
		record->is_leaving = record->is_drained = false;
	if (asked->draining != CHOICE_KEEP)
		record->is_draining = asked->draining == CHOICE_YES;
	return 0;
}

int cluster_call_change_node(struct call *call, struct error *err)
{
	struct proposal proposal = { 0 };
	struct node_record record;
	const struct node *node;

	TEXT_SEAL(call->request.cluster.node);
	TEXT_SEAL(call->request.cluster.labels);
	if (cluster_require(err) < 0)
		return -1;
	node = fleet_find(call->request.cluster.node);
	if (!node)
		return fail(err, ERR_NOT_FOUND, "there is no node %s", call->request.cluster.node);
	record = node->record;
	if (amend(&call->request, &record, err) < 0)
		return -1;
	fleet_propose(&proposal, node, &record);
	proposal_start(&proposal, on_node_changed, call);
	return 0;
}

static int gather_estate(struct call *call, struct error *err)
{
	if (chore_admit(reader_text(&call->tail), "abandoning its cluster", err) < 0)
		return -1;
	return departure_fetch(call->request.cluster.is_forced, err);
}

static void on_estate_gathered(struct call *call)
{
	chore_record(call, "cluster.abandoned", "%s", membership->charter.id);
	call_done(call, NULL, NULL, -1);
	departure_inherit();
}

int cluster_call_abandon(struct call *call, struct error *err)
{
	if (cluster_require(err) < 0)
		return -1;
	return chore_start(call, gather_estate, on_estate_gathered, "cluster.refused", err);
}
