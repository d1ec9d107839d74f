/*
 * news.c - the table `mirror`, and all that must change in the same transaction as it does.
 * Runs in: supervisor. Trusts: `cluster` for the order of changes, but not for their content.
 */
#include "node/news.h"

#include <poll.h>
#include <string.h>

#include "lib/log.h"
#include "node/depot.h"
#include "node/holding.h"
#include "node/membership.h"
#include "node/refresh.h"
#include "node/rows.h"
#include "node/sweep.h"

#define BATCH_MAX (2 * ENTRIES_LEN_MAX)
#define GATHERED_MAX (16 * MIB) /* while more is waiting, it joins the batch, to share a flush */
#define REVISION_KEY "revision"

struct batch {
	struct buf steps;
	uint64_t revision;
	bool is_whole;
};

static bool has_unstored_keys; /* in the vault. It outlasts a transaction that fails */

void news_free(struct news *news)
{
	LIST_EACH(entry, &news->entries, struct etcd_entry, link)
		entry_free(entry);
	vault_wipe(&news->rows);
}

static uint64_t load_number(struct db *db, const char *key)
{
	return db_run(db, "SELECT revision FROM mirror WHERE key = ?", "t", key) ? db_number(db, 0)
										 : 0;
}

static void store_number(struct db *db, const char *key, uint64_t revision)
{
	db_run(db, "REPLACE INTO mirror VALUES (?, ?, NULL, '', '')", "tn", key, revision);
}

int news_load(struct news *news, struct error *err)
{
	struct db db = db_begin(err);

	rows_prepare(&db);
	news->revision = load_number(&db, REVISION_KEY);
	news->head = load_number(&db, CLUSTER_HEAD_KEY);
	for (bool more = db_run(&db,
				"SELECT key, revision, value FROM mirror"
				" WHERE value NOT NULL AND kind != '' ORDER BY revision",
				"");
	     more; more = db_next(&db)) {
		struct etcd_entry *entry = entry_of_row(&db);

		if (entry)
			list_append(&news->entries, &entry->link);
	}
	return db_commit(&db);
}

static int receive(int fd, struct batch *batch, struct error *err)
{
	AUTO_BUF struct buf frame = { 0 };
	uint8_t flags;

	do {
		struct reader r;

		if (cluster_receive(fd, &frame, err) < 0)
			return -1;
		r = buf_reader(&frame);
		flags = reader_u8(&r);
		batch->revision = reader_u64(&r);
		if (flags & NEWS_BEGINS_WHOLE) {
			buf_free(&batch->steps);
			batch->is_whole = true;
		}
		if (r.bad || batch->steps.len + r.left > BATCH_MAX)
			return fail(err, ERR_EXHAUSTED, "etcd has over %lu GiB of this cluster's",
				    BATCH_MAX / GIB);
		buf_add(&batch->steps, r.at, r.left);
	} while (!(flags & NEWS_ENDS) ||
		 (!batch->is_whole && batch->steps.len < GATHERED_MAX &&
		  poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0) > 0));
	return 0;
}

/* Of the first such step, or 0. */
static uint64_t find_revision(const struct batch *batch, enum cluster_step type, const char *key)
{
	struct reader steps = buf_reader(&batch->steps);
	struct step step;

	while (step_next(&steps, &step))
		if (step.type == type && strcmp(step.key, key) == 0)
			return step.revision;
	return 0;
}

/* Whether the batch leaves no such entry, or deletes it on the way. */
static bool removes(const struct batch *batch, enum kind kind, const char *name)
{
	const struct entry_key key = entry_key(kind, name);

	return batch->is_whole ? !find_revision(batch, STEP_PUT, key.text)
			       : find_revision(batch, STEP_DELETE, key.text) != 0;
}

/* To go on without one that only a later release can read would be to sweep its files away. */
static struct etcd_entry *open_step(struct db *db, const struct step *step)
{
	struct error fault = { 0 };
	struct etcd_entry *entry = entry_open(step->key, step->revision, step->value, &fault);

	if (entry && rows_is_sound(entry) && holding_is_sound(entry))
		return entry;
	if (fault.kind == ERR_INCOMPATIBLE)
		db_refuse(db, ERR_UNAVAILABLE, "%s", fault.text);
	else
		log_line("etcd's key %s is damaged, and is passed over", step->key);
	entry_free(entry);
	return NULL;
}

static void take_put(struct db *db, struct news *news, const struct step *step, bool is_known)
{
	struct etcd_entry *entry = open_step(db, step);

	if (!entry)
		return;
	if (!is_known && entry->kind >= KIND_TEAMS && entry->kind < KIND_COUNT)
		rows_put(db, entry);
	if (!is_known)
		entry_store(db, step->key, step->revision, entry, step->value);
	if (entry->kind == KIND_BUILDS)
		depot_lay_manifest(db, entry->parcel);
	if (entry->kind == KIND_VAULT)
		has_unstored_keys |= vault_add_keys(entry->body);
	if (entry->kind == KIND_ERA)
		sweep_note_era(db);
	if (entry->kind == KIND_SANDBOX)
		holding_follow(db, entry->name, entry);
	if (entry->kind == KIND_COUNT) {
		entry_free(entry);
		return;
	}
	rows_note(db, entry->kind, entry->name);
	list_append(&news->entries, &entry->link);
}

static void take_deletion(struct db *db, struct news *news, const struct step *step, bool is_known)
{
	struct etcd_entry *gone;

	if (!db_run(db, "SELECT kind, name FROM mirror WHERE key = ?", "t", step->key))
		return;
	gone = xcalloc(1, sizeof(*gone));
	gone->kind = entry_kind_named(db_text(db, 0));
	buf_add(&gone->plain, db_text(db, 1), strlen(db_text(db, 1)) + 1);
	gone->name = (const char *)gone->plain.data;
	list_append(&news->entries, &gone->link);
	if (!is_known)
		entry_store(db, step->key, step->revision, NULL, step->value);
	if (gone->kind == KIND_COUNT) {
		entry_free(gone);
		return;
	}
	if (!is_known && gone->kind >= KIND_TEAMS)
		rows_delete(db, gone->kind, gone->name);
	if (gone->kind == KIND_SANDBOX)
		holding_follow(db, gone->name, NULL);
	rows_note(db, gone->kind, gone->name);
}

/* The database may be ahead already, with a change to a row that this node made itself. */
static void take_step(struct db *db, struct news *news, const struct step *step)
{
	const bool is_known = load_number(db, step->key) >= step->revision;

	if (strcmp(step->key, CLUSTER_HEAD_KEY) == 0)
		news->head = step->revision;
	else if (!strchr(step->key, '/') || step->revision <= news->revision)
		return;
	else if (step->type == STEP_PUT)
		take_put(db, news, step, is_known);
	else
		take_deletion(db, news, step, is_known);
}

static int compare_revisions(const void *left, const void *right)
{
	const struct step *a = left, *b = right;

	return (a->revision > b->revision) - (a->revision < b->revision);
}

static void take_whole(struct db *db, struct news *news, const struct batch *batch)
{
	AUTO_BUF struct buf all = { 0 }, gone = { 0 };
	struct step step, *sorted;

	db_run(db, "CREATE TEMP TABLE seen (key TEXT PRIMARY KEY)", "");
	for (struct reader steps = buf_reader(&batch->steps); step_next(&steps, &step);) {
		buf_add(&all, &step, sizeof(step));
		db_run(db, "REPLACE INTO seen VALUES (?)", "t", step.key);
	}
	for (bool more = db_run(db,
				"SELECT key FROM mirror WHERE key GLOB '*/*' AND revision <= ?"
				" AND key NOT IN seen",
				"n", batch->revision);
	     more; more = db_next(db))
		buf_text(&gone, db_text(db, 0));
	for (struct reader keys = buf_reader(&gone); keys.left;)
		take_deletion(
			db, news,
			&(struct step){ .key = reader_text(&keys), .revision = batch->revision },
			false);
	sorted = (struct step *)(void *)all.data;
	if (sorted)
		qsort(sorted, all.len / sizeof(step), sizeof(step), compare_revisions);
	for (size_t i = 0; sorted && i < all.len / sizeof(step); i++)
		take_step(db, news, &sorted[i]);
	sweep_note_gap(db, batch->revision);
}

static bool is_enrolled(struct db *db)
{
	AUTO_ENTRY struct etcd_entry *own = entry_load(db, KIND_NODE, membership->mark);
	struct reader body = own ? own->body : reader_of(NULL, 0);

	return strcmp(reader_text(&body), membership->node) == 0;
}

/*
 * To take an empty etcd at its word would delete every team and key. One that was restored may have
 * had its revision raised, but its last commit is still an old one.
 */
static void check_batch(struct db *db, struct news *news, const struct batch *batch)
{
	const bool is_founding = membership->is_founder && !is_enrolled(db);

	if (batch->revision < news->revision ||
	    (batch->is_whole && find_revision(batch, STEP_PUT, CLUSTER_HEAD_KEY) < news->head) ||
	    (!is_founding && removes(batch, KIND_CHARTER, "")))
		db_refuse(db, ERR_UNAVAILABLE, "etcd no longer holds this cluster as it was");
	else
		news->is_removed = is_enrolled(db) && removes(batch, KIND_NODE, membership->mark);
}

static void take_batch(struct db *db, struct news *news, const struct batch *batch)
{
	struct reader steps = buf_reader(&batch->steps);
	struct step step;

	rows_take_turn();
	db_run(db, "DELETE FROM changed", ""); /* none, but so it works on a full disk */
	if (!news->revision && !membership->is_founder)
		rows_give_way(db, news->has_sandboxes);
	if (batch->is_whole)
		take_whole(db, news, batch);
	while (!batch->is_whole && step_next(&steps, &step))
		take_step(db, news, &step);
	if (has_unstored_keys)
		membership_store_keys(db);
	rows_gather_notes(db, &news->rows);
	refresh_load_directory(db, buf_reader(&news->rows));
	news->revision = batch->revision;
	db_run(db, "DELETE FROM mirror WHERE value IS NULL AND revision <= ?", "n", news->revision);
	store_number(db, REVISION_KEY, news->revision);
	store_number(db, CLUSTER_HEAD_KEY, news->head);
}

int news_take(int fd, struct news *news, struct error *err)
{
	struct batch batch = { 0 };
	int result = receive(fd, &batch, err);

	if (result == 0) {
		struct db db = db_begin_unshared(err);

		check_batch(&db, news, &batch);
		if (!db.failed && !news->is_removed)
			take_batch(&db, news, &batch);
		result = db_commit(&db);
		has_unstored_keys &= result < 0;
	}
	buf_free(&batch.steps);
	return result;
}
