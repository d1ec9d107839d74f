/*
 * entry.h - one key of etcd, and this node's copy of it in the table `mirror`. For any thread.
 *
 * An entry has a kind and a name. Its key is the kind and a MAC of the name, and its value is
 * sealed for that key. So neither etcd nor `cluster` can read one, forge one or move one.
 */
#pragma once

#include "db.h"
#include "lib/cluster_protocol.h"
#include "lib/list.h"

#define ENTRIES_LEN_MAX GIB /* in all. Every node has them in memory */

enum kind {
	KIND_CHARTER, /* named "" */
	KIND_NODE, /* by its mark: fleet.h */
	KIND_LIVE, /* by a node's id. It lasts as long as that node's lease */
	KIND_VAULT, /* by a node's id: the keys that it sealed with before it joined */
	KIND_TOKEN, /* by the disguise of its secret: u64 when it expires. See roll.c too */
	KIND_ERA, /* "0" and "1": sweep.h */
	KIND_SYSTEM, /* by digest: a built-in root image, which is all its parcel */
	KIND_SANDBOX, /* by id: holding.h */
	KIND_VOLUME, /* by its team, a space and its name: volumes.h */

	/* Rows of the tables of these names (rows.h), each after those that it refers to. */
	KIND_TEAMS,
	KIND_KEYS,
	KIND_CEILINGS,
	KIND_SECRETS,
	KIND_REGISTRIES,
	KIND_APPLIANCE,
	KIND_IMAGES,
	KIND_SNAPSHOTS,
	KIND_BUILDS,
	KIND_TAGS,
	KIND_COUNT /* also any that a later release adds */
};

struct etcd_entry {
	enum kind kind;
	const char *name;
	uint64_t revision;
	struct reader parcel, body; /* parcel.h: its files, if it has any */

	struct buf plain; /* which those point into */
	struct link link;
};

struct entry_key {
	char text[CLUSTER_KEY_SIZE];
};

const char *entry_kind_name(enum kind kind);
enum kind entry_kind_named(const char *name);
struct entry_key entry_key(enum kind kind, const char *name);
/* 128 bits, in hexadecimal, that only the cluster's nodes can derive from the two texts. */
struct entry_key entry_disguise(const char *purpose, const char *name);

/* Appends the value that etcd is to have. */
void entry_seal(const struct etcd_entry *entry, struct buf *out);
/* NULL if it is not sound; with ERR_INCOMPATIBLE if a later release wrote it. */
struct etcd_entry *entry_open(const char *key, uint64_t revision, struct reader sealed,
			      struct error *err);
void entry_free(struct etcd_entry *entry);

static inline void drop_entry(struct etcd_entry **entry)
{
	entry_free(*entry);
}

#define AUTO_ENTRY __attribute__((cleanup(drop_entry)))

/* The rest use the table. These give NULL if there is none. */
struct etcd_entry *entry_load(struct db *db, enum kind kind, const char *name);
/* Of a query whose first columns are key, revision and value. */
struct etcd_entry *entry_of_row(struct db *db);
/* With no `entry`, it notes that the key was deleted at `revision`. */
void entry_store(struct db *db, const char *key, uint64_t revision, const struct etcd_entry *entry,
		 struct reader sealed);
/* Refuses the transaction if the cluster has no room for one more. */
void entry_admit(struct db *db);
