/*
 * departure.c - one transaction, after which the supervisor starts again with no membership.
 * Runs in: supervisor.
 */
#include "node/departure.h"

#include <errno.h>
#include <string.h>

#include "job.h"
#include "lib/clock.h"
#include "lib/log.h"
#include "node/courier.h"
#include "node/depot.h"
#include "node/fleet.h"
#include "node/holding.h"
#include "node/parcel.h"
#include "node/rows.h"

#define RETRY_MS 5000

static struct {
	struct job job;
	bool is_busy, is_going, is_heir;
	uint64_t due_ms;
	struct error problem;
} departure;

/* Of those that have files. */
static void load_entries(struct db *db, struct link *entries)
{
	list_init(entries);
	for (bool more = db_run(db,
				"SELECT key, revision, value FROM mirror WHERE value NOT NULL"
				" AND kind != 'system' AND key IN (SELECT key FROM parcels)",
				"");
	     more; more = db_next(db)) {
		struct etcd_entry *entry = entry_of_row(db);

		if (entry && (entry->kind != KIND_SANDBOX || holding_read(entry).is_stored))
			list_append(entries, &entry->link);
		else
			entry_free(entry);
	}
}

int departure_fetch(bool may_skip, struct error *err)
{
	struct db db = db_begin(err);
	struct link entries;
	int result;

	load_entries(&db, &entries);
	result = db_commit(&db);
	LIST_EACH(entry, &entries, struct etcd_entry, link) {
		if (result == 0 && depot_get_parcel(entry->parcel, err) < 0 && !may_skip)
			result = -1;
		entry_free(entry);
	}
	return result;
}

static void settle_entry(struct db *db, const struct etcd_entry *entry)
{
	const bool is_here = depot_has(parcel_read(entry->parcel).place);
	AUTO_WIPE struct buf record = { 0 };
	struct berth berth;

	if (entry->kind != KIND_SANDBOX) {
		if (!is_here)
			rows_delete(db, entry->kind, entry->name);
		return;
	}
	berth = holding_read(entry);
	buf_add(&record, berth.record.at, berth.record.left);
	db_run(db, "DELETE FROM paused WHERE id = ?", "t", entry->name);
	if (departure.is_heir && is_here)
		db_run(db, "INSERT INTO paused VALUES (?, ?, ?)", "ttb", entry->name, berth.team,
		       &record);
}

static int go(UNUSED struct job *job, struct error *err)
{
	struct db db = db_begin_unshared(err);
	struct link entries;

	rows_remove_triggers(&db);
	load_entries(&db, &entries);
	LIST_EACH(entry, &entries, struct etcd_entry, link) {
		settle_entry(&db, entry);
		entry_free(entry);
	}
	db_run(&db, "DELETE FROM tags WHERE build NOT IN (SELECT id FROM builds)", "");
	membership_store(&db, NULL);
	return db_commit(&db);
}

int departure_setup(struct error *err)
{
	if (!membership || access(CLUSTER_DIR, F_OK) == 0 || errno != ENOENT)
		return 0;
	departure.is_heir = true;
	if (go(NULL, err) < 0)
		return -1;
	log_line("this is a backup of a node of cluster %s, and carries on alone",
		 membership->charter.id);
	membership = NULL;
	return 0;
}

static void on_ended(const struct error *failure)
{
	departure.is_busy = false;
	departure.due_ms = failure ? clock_mono_ms() + RETRY_MS : 0;
	departure.problem = failure ? *failure : (struct error){ 0 };
}

static void on_gone(UNUSED struct job *job, const struct error *failure)
{
	on_ended(failure);
	if (failure)
		return;
	event_emit((struct event_source){ "", ACTOR_SYSTEM, membership->node, false },
		   "cluster.left", "%s", membership->charter.id);
	membership_restart();
}

void departure_be_removed(void)
{
	departure.is_going = true;
	courier_stop();
}

void departure_inherit(void)
{
	departure.is_heir = true;
	departure_be_removed();
}

static int fetch(UNUSED struct job *job, struct error *err)
{
	return departure_fetch(false, err);
}

static bool is_last_and_leaving(void)
{
	return fleet_count() == 1 && fleet_own() && fleet_own()->record.is_leaving;
}

static void on_fetched(UNUSED struct job *job, const struct error *failure)
{
	on_ended(failure);
	if (!failure && is_last_and_leaving())
		departure_inherit();
}

bool departure_tick(void)
{
	if (departure.is_busy || clock_mono_ms() < departure.due_ms)
		return departure.is_going;
	departure.is_busy = departure.is_going || is_last_and_leaving();
	if (departure.is_going)
		job_start(&departure.job, go, on_gone);
	else if (departure.is_busy)
		job_start(&departure.job, fetch, on_fetched);
	else
		departure.problem = (struct error){ 0 };
	return departure.is_going;
}

int departure_check(struct error *err)
{
	if (!*departure.problem.text)
		return 0;
	return fail(err, ERR_UNAVAILABLE, "it cannot leave yet: %s", departure.problem.text);
}
