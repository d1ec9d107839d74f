/*
 * council.c - asks etcd for its members, and takes one step towards what there should be.
 * Runs in: supervisor.
 *
 * A new member is a learner, with no vote, until it has caught up. etcd itself refuses a step that
 * would cost it its quorum, and the step is tried again.
 */
#include "node/council.h"

#include <string.h>

#include "job.h"
#include "lib/clock.h"
#include "node/courier.h"
#include "node/fleet.h"
#include "node/seat.h"

#define MEMBERS_MAX 8
#define VOTERS_MAX 5
#define PERIOD_MS 1000

struct member {
	uint64_t id;
	bool is_learner;
	struct node *node; /* NULL if none has its address */
};

struct members {
	struct member all[MEMBERS_MAX];
	size_t count, voters;
};

static struct {
	struct job job;
	struct buf request, answer;
	bool is_busy, is_listing;
	uint64_t due_ms;
} council;

static int ask(UNUSED struct job *job, struct error *err)
{
	return courier_ask(CLUSTER_MEMBERS, buf_reader(&council.request), &council.answer, err);
}

static void on_answer(struct job *job, const struct error *failure);

static void start(enum member_op op, uint64_t id, const char *url)
{
	buf_free(&council.request);
	buf_u8(&council.request, (uint8_t)op);
	buf_u64(&council.request, id);
	buf_text(&council.request, url);
	council.is_busy = true;
	council.is_listing = op == MEMBER_LIST;
	job_start(&council.job, ask, on_answer);
}

static struct members read_members(struct reader r)
{
	struct members members = { .count = 0 };

	while (r.left && !r.bad && members.count < MEMBERS_MAX) {
		struct member *member = &members.all[members.count++];
		const char *url;

		member->id = reader_u64(&r);
		url = reader_text(&r);
		member->is_learner = reader_u8(&r);
		members.voters += !member->is_learner;
		for (size_t i = 0; i < fleet_count(); i++)
			if (strcmp(seat_peer_url(fleet_at(i)->record.address).text, url) == 0)
				member->node = fleet_at(i);
	}
	return members;
}

static bool is_member(const struct members *members, const struct node *node)
{
	for (size_t i = 0; i < members->count; i++)
		if (members->all[i].node == node)
			return true;
	return false;
}

static void propose(const struct node *node, const struct node_record *record)
{
	struct proposal proposal = { 0 };

	fleet_propose(&proposal, node, record);
	proposal_try(&proposal, &council.is_busy);
}

static bool is_unwanted(const struct member *member)
{
	if (!member->node || fleet_is_ready_to_go(member->node))
		return true;
	return member->is_learner ? member->node->record.is_lost : !*member->node->record.seat;
}

/* These give whether they have taken a step. */
static bool dismiss(const struct members *members)
{
	FLEET_EACH(node)
		if (*node->record.seat && !is_member(members, node)) {
			struct node_record record = node->record;

			*record.seat = *record.etcd_peers = '\0';
			record.has_vote = false;
			propose(node, &record);
			return true;
		}
	for (size_t i = 0; i < members->count; i++)
		if (is_unwanted(&members->all[i]) &&
		    (members->all[i].is_learner || members->voters > 1)) {
			start(MEMBER_REMOVE, members->all[i].id, "");
			return true;
		}
	return false;
}

static bool confirm(const struct members *members)
{
	for (size_t i = 0; i < members->count; i++) {
		const struct node *node = members->all[i].node;

		if (node && !members->all[i].is_learner && !node->record.has_vote) {
			struct node_record record = node->record;

			record.has_vote = true;
			propose(node, &record);
			return true;
		}
	}
	return false;
}

static bool school(const struct members *members)
{
	const struct member *learner = NULL;
	struct node_record record;
	char peers[sizeof(record.etcd_peers)] = "";

	for (size_t i = 0; i < members->count; i++) {
		if (members->all[i].node)
			seat_add_peer(peers, sizeof(peers), members->all[i].node->record.address);
		learner = members->all[i].is_learner ? &members->all[i] : learner;
	}
	if (!learner || !learner->node)
		return false;
	record = learner->node->record;
	if (*record.seat && strcmp(record.etcd_peers, peers) == 0) {
		start(MEMBER_PROMOTE, learner->id, "");
		return true;
	}
	if (!*record.seat)
		secret_hex(record.seat, sizeof(record.seat));
	TEXT_COPY(record.etcd_peers, peers);
	propose(learner->node, &record);
	return true;
}

/* The one that is missed least. */
static const struct member *choose_leaver(const struct members *members)
{
	const struct member *chosen = members->all;

	for (const struct member *member = members->all; member < members->all + members->count;
	     member++)
		if (member->node && !member->node->live_revision)
			return member;
		else if (!fleet_is_own(member->node))
			chosen = member;
	return chosen;
}

/* One that is drained and lost is taken to be restarting, and keeps its seat. */
static void resize(const struct members *members)
{
	const struct node *spare = NULL;
	size_t staying = 0, spares = 0, wanted;

	FLEET_EACH(node) {
		const bool is_spare = node->live_revision && !node->record.is_draining &&
				      !is_member(members, node);

		staying += !fleet_is_ready_to_go(node);
		spares += is_spare;
		spare = is_spare && !spare ? node : spare;
	}
	wanted = (MIN(MAX(staying, 1), VOTERS_MAX) - 1) | 1;
	for (size_t i = 0; i < members->count && spare; i++) {
		const struct node *node = members->all[i].node;

		if (node && node->record.is_lost && !node->record.is_draining) {
			start(MEMBER_REMOVE, members->all[i].id, "");
			return;
		}
	}
	if (members->count > wanted)
		start(MEMBER_REMOVE, choose_leaver(members)->id, "");
	else if (spare && (members->count == 1 && is_unwanted(members->all)
				   ? true /* the only member is leaving, and needs an heir */
				   : members->count < wanted && spares > members->count % 2))
		start(MEMBER_ADD_LEARNER, 0, seat_peer_url(spare->record.address).text);
}

static void on_answer(UNUSED struct job *job, const struct error *failure)
{
	struct members members;

	council.is_busy = false;
	council.due_ms = clock_mono_ms() + (failure || council.is_listing ? PERIOD_MS : 0);
	if (failure || !council.is_listing || !fleet_is_leading())
		return;
	members = read_members(buf_reader(&council.answer));
	if (members.count && !dismiss(&members) && !confirm(&members) && !school(&members))
		resize(&members);
}

void council_tick(void)
{
	if (!council.is_busy && clock_mono_ms() >= council.due_ms)
		start(MEMBER_LIST, 0, "");
}
