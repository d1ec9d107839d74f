/*
 * mirror.h - this node's copy of all that the cluster has in etcd. It is in the database, and what
 * the event loop needs of it is in memory too, so no request has to wait for etcd.
 *
 * Both copies are always what etcd held at one revision, but for rows that this node has itself
 * changed since. For the event loop's thread, unless it says otherwise.
 */
#pragma once

#include "node/entry.h"

struct mirror_hooks {
	void (*changed)(enum kind kind, const char *name); /* for each entry but a row's */
	void (*settled)(void); /* after all those of one batch */
	void (*removed)(void); /* this node is no longer in the cluster; nothing more follows */
};

/* Reads the stored copy, which blocks, and begins to follow etcd. */
int mirror_setup(const struct mirror_hooks *hooks, struct error *err);

/* Good until the loop next waits. Of rows, only those with a parcel are here. NULL if none. */
const struct etcd_entry *mirror_find(enum kind kind, const char *name);
struct link *mirror_list(enum kind kind);
#define MIRROR_EACH(item, kind) LIST_EACH(item, mirror_list(kind), struct etcd_entry, link)

uint64_t mirror_revision(void);
/* That of the last change to a row. Whichever thread makes one here notes it at once. */
uint64_t mirror_rows_revision(void);
void mirror_note_rows(uint64_t revision);

/* Embedded in whoever waits. */
struct mirror_waiter {
	struct link link;
	void (*done)(struct mirror_waiter *waiter, const struct error *failure);
};

/*
 * Calls `done`, never from within this, once the mirror has all that etcd had at this moment.
 * However many wait, there is one request to etcd at a time. `waiter` may be NULL.
 */
void mirror_sync(struct mirror_waiter *waiter);

/* The rest are for any thread. The revision of the last commit that it has. */
uint64_t mirror_head(void);
/* These fail, with the cause, if the last sync did; the first also if there has been none. */
int mirror_check(struct error *err);
int mirror_check_reach(struct error *err);
/* Fails if no sync has worked for stale_s, so that a revoked key may be unknown here. */
int mirror_check_fresh(struct error *err);
/* Whether any has worked since the boot. */
bool mirror_has_synced(void);

/* These block, and must not be called in a transaction. */
int mirror_await(uint64_t revision, struct error *err);
int mirror_catch_up(struct error *err);
