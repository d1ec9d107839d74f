/*
 * holding.h - which node may run a sandbox. This is what keeps one id from running twice.
 *
 *   no entry   Only the node that has it knows of it. Its id bears that node's mark.
 *   held       The same, but the entry says which node that is.
 *   stored     It is paused, its files are in S3, and the entry has its record. The node that the
 *              entry names, its keeper, has only a copy. Any node may make itself the keeper.
 *
 * Only the node that holds it makes it stored, once it has no vmm. Only its keeper makes it held,
 * and does so before it runs it. Each step is a commit that names the entry's revision. No lease,
 * timeout or clock has any part in this: nothing that was running is ever started elsewhere.
 */
#pragma once

#include "call.h"
#include "node/proposal.h"
#include "sandbox.h"

#define HOLDING_FORFEIT "its node was cut off, and it was reported lost"

/* An entry of KIND_SANDBOX. A held one keeps its last parcel, so its next pause sends less. */
struct berth {
	const char *node, *team;
	bool is_stored;
	uint64_t stored_mib, expires_ms;
	struct reader record; /* as record_encode() gives it, if it is stored */
};

/* For any thread. */
struct berth holding_read(const struct etcd_entry *entry);
/* Whether an entry of any kind is fit to be taken: a record's names become paths. */
bool holding_is_sound(const struct etcd_entry *entry);
bool holding_has_expired(const struct berth *berth);
/* `old` may be NULL. With `parcel` NULL, it keeps the one that it has. */
void holding_propose(struct proposal *proposal, const char *id, const struct etcd_entry *old,
		     const struct berth *berth, const struct reader *parcel);
/* Reads its entry, which may be none, from the database. It blocks. */
int holding_load(const char *id, struct etcd_entry **entry, struct error *err);

/*
 * Must succeed before a paused sandbox is resumed, changed or killed. For its operation's work.
 * On an appliance that is alone it does nothing.
 */
int holding_claim(const struct sandbox *sandbox, struct error *err);
/* Whether that is what failed. */
bool holding_was_refused(const struct error *failure);
/* In the transaction that takes news of it, which thus drops a copy of what is another's. */
void holding_follow(struct db *db, const char *id, const struct etcd_entry *entry);

/* The rest are for the event loop's thread. Its entry has changed. */
void holding_take(const char *id);
/* If an operation failed as another node took its sandbox first, its call goes after that. */
bool holding_reroute(const struct sandbox *sandbox, struct call *call, const struct error *failure);
/* After each operation: ends a sandbox that is no longer this node's, or moves its sharing on. */
void holding_tidy(struct sandbox *sandbox);
/* Ends all that are running here, as the cluster has reported them lost. */
void holding_forfeit_running(void);
/* Proposes entries for those here that have none and no mark, and deletes those that have ended. */
void holding_reconcile(struct proposal *proposal);
/* One that mounts a volume stays with that volume. */
bool holding_is_pinned(const struct sandbox *sandbox);
