/*
 * cache.h - what only saves a build time: uploads, and the files after each step. An entry is one
 * team's. It lasts a day from its last use, while there is room, and until the supervisor ends.
 * For the event loop's thread.
 */
#pragma once

#include "lib/list.h"
#include "saved.h"

#define CACHE_ENTRIES_MAX 4096

enum cache_kind {
	CACHE_UPLOAD, /* a file */
	CACHE_STEP, /* a saved machine with no memory */
	CACHE_TREE, /* nothing at its path, but a flattened image */
};

struct cache_entry {
	struct path path; /* a holder's job may use it */
	struct image *image; /* of a tree; held */
	uint32_t disk_mib; /* of a step */

	enum cache_kind kind;
	char team[UUID_SIZE], hash[UPLOAD_HASH_SIZE];
	uint64_t mib, used_ms;
	struct link link;
	size_t holders;
};

/* Empties it. It blocks. */
int cache_setup(struct error *err);

/* Both give one that is held. The first may give NULL; the second has nothing at its path yet. */
struct cache_entry *cache_find(const char *team, enum cache_kind kind, const char *hash);
struct cache_entry *cache_draft(const char *team, enum cache_kind kind, const char *hash);
/* Puts it in place of any with its hash, and drops the oldest to make room. */
void cache_publish(struct cache_entry *draft, uint64_t mib);
/* `entry` may be NULL. */
void cache_release(struct cache_entry *entry);

/* The most that a team's entries may take. */
uint64_t cache_limit_mib(const char *team);
/* Drops what has expired, and all that deleted teams had. */
void cache_tidy(void);
