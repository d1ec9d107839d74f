/*
 * membership.h - whether this appliance is a node of a cluster, and as which.
 *
 * That is settled when the supervisor starts. To join or to leave, it stores the change and starts
 * again, and running sandboxes go on meanwhile. Any thread may ask.
 */
#pragma once

#include "db.h"
#include "node/charter.h"
#include "secret.h"

#define CLUSTER_DIR DATA_DIR "/cluster"

struct membership {
	char node[NODE_ID_SIZE], mark[MARK_SIZE];
	char labels[LABELS_SIZE]; /* that it joined with */
	uint32_t address;
	uint64_t lease;
	bool is_founder;
	struct node_ca ca;
	struct charter charter;
	struct buf encoded_charter; /* which that points into */
};

/* NULL on an appliance that is alone. One that has been replaced stays good. */
extern const struct membership *_Atomic membership;

/* Before anything sealed is read. It blocks. */
int membership_setup(struct error *err);
/* This appliance's id, in a cluster or not. */
const char *membership_node(void);

/* Gives one with a new mark and lease, or NULL. `like` gives the rest but the charter. */
struct membership *membership_new(const struct membership *like, struct reader charter,
				  struct error *err);
void membership_free(struct membership *doomed);
/* For its next start. With NULL, the appliance is then alone. */
void membership_store(struct db *db, const struct membership *next);
/* Stores the keys that the vault has gained: what they sealed must open even after leaving. */
void membership_store_keys(struct db *db);

/* Soon, so that an answer gets out first. For the event loop's thread. */
void membership_restart(void);
bool membership_is_restarting(void);
