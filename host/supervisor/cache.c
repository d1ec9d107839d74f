/*
 * cache.c - the entries, least recently used first.
 * Runs in: supervisor.
 */
#include "cache.h"

#include <string.h>

#include "capacity.h"
#include "directory.h"
#include "discard.h"
#include "image.h"
#include "lib/clock.h"
#include "lib/file.h"
#include "lib/loop.h"
#include "secret.h"

#define CACHE_DIR DATA_DIR "/cache"
#define LIFE_MS (24 * 3600000UL)
#define SHARE_OF_DISK 4 /* all teams together get a quarter, and each half of that */

#define CACHE_EACH(item) LIST_EACH(item, &entries, struct cache_entry, link)

/* The list holds each of its entries once. */
static struct link entries = { &entries, &entries };
static uint64_t limit_mib;
static struct timer expiry;

int cache_setup(struct error *err)
{
	AUTO_FD int dir = saved_make_dir(CACHE_DIR, err);
	struct capacity capacity;

	if (dir < 0 || capacity_measure(&capacity, err) < 0)
		return -1;
	limit_mib = capacity.disk_total_mib / SHARE_OF_DISK;
	return 0;
}

void cache_release(struct cache_entry *entry)
{
	if (!entry || --entry->holders)
		return;
	image_release(entry->image);
	discard(entry->path.text);
	free(entry);
}

static void drop(struct cache_entry *entry)
{
	list_remove(&entry->link);
	cache_release(entry);
}

static struct cache_entry *touch(struct cache_entry *entry)
{
	list_remove(&entry->link);
	list_append(&entries, &entry->link);
	entry->used_ms = clock_mono_ms();
	entry->holders++;
	return entry;
}

static struct cache_entry *search(const char *team, enum cache_kind kind, const char *hash)
{
	CACHE_EACH(entry)
		if (entry->kind == kind && strcmp(entry->hash, hash) == 0 &&
		    strcmp(entry->team, team) == 0)
			return entry;
	return NULL;
}

struct cache_entry *cache_find(const char *team, enum cache_kind kind, const char *hash)
{
	struct cache_entry *entry = search(team, kind, hash);

	return entry ? touch(entry) : NULL;
}

struct cache_entry *cache_draft(const char *team, enum cache_kind kind, const char *hash)
{
	struct cache_entry *draft = xcalloc(1, sizeof(*draft));
	char name[UUID_SIZE];

	secret_uuid(name);
	*draft = (struct cache_entry){ path_of(CACHE_DIR "/%s", name), .kind = kind, .holders = 1 };
	TEXT_COPY(draft->team, team);
	TEXT_COPY(draft->hash, hash);
	list_init(&draft->link);
	return draft;
}

uint64_t cache_limit_mib(const char *team_id)
{
	struct error ignored;
	const struct control_team *team = directory_team(team_id, &ignored);

	return team && team->quota.disk_mib ? MIN(team->quota.disk_mib, limit_mib / 2)
					    : limit_mib / 2;
}

/* With `team` NULL, of all teams. A build needs its uploads, so they go after its steps. */
static void trim(const char *team, uint64_t max_mib, size_t max_count)
{
	uint64_t mib = 0;
	size_t count = 0;

	CACHE_EACH(entry)
		if (!team || strcmp(entry->team, team) == 0) {
			mib += entry->mib;
			count++;
		}
	for (int uploads_too = 0; uploads_too < 2; uploads_too++)
		CACHE_EACH(entry) {
			if (mib <= max_mib && count <= max_count)
				return;
			if ((team && strcmp(entry->team, team) != 0) ||
			    (entry->kind == CACHE_UPLOAD && !uploads_too))
				continue;
			mib -= entry->mib;
			count--;
			drop(entry);
		}
}

static void on_expiry(UNUSED struct timer *timer)
{
	cache_tidy();
}

void cache_tidy(void)
{
	const uint64_t now = clock_mono_ms();
	const struct cache_entry *oldest;
	struct error ignored;

	CACHE_EACH(entry)
		if (now - entry->used_ms >= LIFE_MS || !directory_team(entry->team, &ignored))
			drop(entry);
	oldest = LIST_FIRST(&entries, struct cache_entry, link);
	if (oldest)
		timer_start(&expiry, oldest->used_ms + LIFE_MS - now, on_expiry);
}

void cache_publish(struct cache_entry *draft, uint64_t mib)
{
	struct cache_entry *earlier = search(draft->team, draft->kind, draft->hash);

	if (earlier)
		drop(earlier);
	touch(draft)->mib = mib;
	trim(draft->team, cache_limit_mib(draft->team), CACHE_ENTRIES_MAX / 2);
	trim(NULL, limit_mib, CACHE_ENTRIES_MAX);
	cache_tidy();
}
