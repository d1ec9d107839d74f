/*
 * fleet.h - the cluster's nodes: each one's entry, its lease, and what it last reported.
 * For the event loop's thread. A node is good until the loop next waits.
 */
#pragma once

#include "node/membership.h"
#include "node/placement.h"
#include "node/proposal.h"

#define SEAT_SIZE 17
#define FIRST_SEAT "first" /* of the member that etcd began with */

/* Its entry. */
struct node_record {
	char id[NODE_ID_SIZE], mark[MARK_SIZE], labels[LABELS_SIZE];
	uint32_t address;
	char ca[NODE_CA_SIZE]; /* roll.h */

	/* It says these of itself. */
	char version[RELEASE_VERSION_SIZE];
	char images[128]; /* how the digests of its built-in root images begin, with spaces between
			   */
	struct processor processor;
	bool is_drained;

	bool is_draining, is_leaving; /* an administrator's */

	/* The leader's. */
	bool is_lost;
	char seat[SEAT_SIZE]; /* if it is a member of etcd: a name for this spell as one */
	char etcd_peers[384]; /* all members, as etcd's initial-cluster */
	bool has_vote; /* it is a member, and a learner no longer */
};

struct node_report {
	bool is_ready;
	uint32_t running, paused;
	uint32_t pinned; /* running or paused, and unable to move */
	uint32_t unshared; /* paused, and not in S3 yet */
	uint32_t checkpointed, mapped; /* able to move, but not with these: see moving.h */
	char problem[160];
};

struct node {
	struct candidate candidate;
	struct node_record record;
	uint64_t revision;
	uint64_t live_revision; /* 0 if its lease has run out */
	struct node_report report;

	/* Only the leader keeps these. */
	struct buf usage;
	uint64_t heard_ms, missed_ms;
};

void fleet_take(enum kind kind, const char *name);
/* In the order of their ids. */
size_t fleet_count(void);
struct node *fleet_at(size_t index);
/* NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is declared, not evaluated */
#define FLEET_EACH(item) for (struct node *item = fleet_at(0); item; item = fleet_after(item))
struct node *fleet_after(const struct node *node);

/* These give NULL if there is none. */
struct node *fleet_find(const char *id);
/* The one that made an id, a token or a secret: see secret_mark(). */
struct node *fleet_find_maker(const char *text);
struct node *fleet_own(void);
/* The one whose lease is oldest. It makes all changes to teams, keys, policies and nodes. */
struct node *fleet_leader(void);
bool fleet_is_own(const struct node *node);
bool fleet_is_leading(void);
/* It is leaving, nothing more will move from it, and it is not the last. */
bool fleet_is_ready_to_go(const struct node *node);

/* Proposes `record` in place of the node's, which is NULL for a new one. */
void fleet_propose(struct proposal *proposal, const struct node *node,
		   const struct node_record *record);
struct control_node fleet_describe(const struct node *node);
/* Appends text this node's id, and then that of each node. */
void fleet_list(struct buf *out);
/* Where etcd is, with commas between: this node's own member first. */
char *fleet_etcd_urls(void);

/* As placement_choose(), among them all, from this node. */
struct node *fleet_place(struct wish *wish, struct error *err);
