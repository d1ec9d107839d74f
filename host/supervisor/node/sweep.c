/*
 * sweep.c - when each upload was last in use, and the leader's pass over the bucket.
 * Runs in: supervisor.
 */
#include "node/sweep.h"

#include <string.h>

#include "node/courier.h"
#include "node/upload.h"

#define IN_USE INT64_MAX
#define ANY_UPLOAD ""

static uint64_t find_release(struct db *db, const char *upload)
{
	return db_run(db, "SELECT revision FROM released WHERE upload = ?", "t", upload)
		       ? db_number(db, 0)
		       : 0;
}

/* As far as this node knows. */
static uint64_t find_last_use(struct db *db, const char *upload)
{
	const uint64_t released = find_release(db, upload);

	return db_run(db, "SELECT 1 FROM parcels WHERE upload = ?", "t", upload)
		       ? IN_USE
		       : MAX(released, upload_era(upload));
}

void sweep_guard(struct db *db, struct reader encoded, struct proposal *proposal)
{
	struct parcel parcel = parcel_read(encoded);
	struct parcel_file file;
	uint64_t earliest = IN_USE;

	if (!encoded.left)
		return;
	while (parcel_next(&parcel, &file)) {
		const uint64_t used = find_last_use(db, file.upload);

		earliest = MIN(earliest, used);
	}
	if (db_run(db,
		   "SELECT name, revision FROM mirror WHERE kind = 'era' AND revision <= ?"
		   " ORDER BY revision DESC",
		   "n", earliest))
		proposal_guard(proposal, KIND_ERA, db_text(db, 0), db_number(db, 1));
	else
		db_refuse(db, ERR_UNAVAILABLE,
			  "its files were swept from S3 before it was recorded: try again");
}

void sweep_note_era(struct db *db)
{
	db_run(db,
	       "DELETE FROM released"
	       " WHERE revision < (SELECT min(revision) FROM mirror WHERE kind = 'era')",
	       "");
}

/* A release that was noted just now may be long past. */
void sweep_note_gap(struct db *db, uint64_t revision)
{
	db_run(db, "DELETE FROM released", "");
	db_run(db, "INSERT INTO released VALUES (?, ?)", "tn", ANY_UPLOAD, revision);
}

/* Gives the older of the two eras that there are then. */
static int begin_era(uint64_t *oldest, struct error *err)
{
	AUTO_PROPOSAL struct proposal proposal = { 0 };
	struct db db = db_begin(err);
	AUTO_ENTRY struct etcd_entry *first = entry_load(&db, KIND_ERA, "0");
	AUTO_ENTRY struct etcd_entry *second = entry_load(&db, KIND_ERA, "1");
	const uint64_t eras[] = { first ? first->revision : 0, second ? second->revision : 0 };
	const bool ends_second = eras[1] < eras[0];

	if (db_commit(&db) < 0)
		return -1;
	*oldest = eras[!ends_second];
	proposal_guard(&proposal, KIND_ERA, ends_second ? "0" : "1", *oldest);
	proposal_put(&proposal, &(struct etcd_entry){ KIND_ERA, ends_second ? "1" : "0",
						      .revision = eras[ends_second] });
	return proposal_commit(&proposal, err);
}

static int pick_unused(struct reader names, uint64_t oldest, struct buf *doomed, struct error *err)
{
	struct db db = db_begin(err);
	const bool knows_enough = find_release(&db, ANY_UPLOAD) < oldest;

	while (knows_enough && names.left && !names.bad) {
		const char *name = reader_text(&names);
		AUTO_FREE char *upload = xmemdup(name, strcspn(name, "/"));

		if (find_last_use(&db, upload) < oldest)
			buf_text(doomed, name);
	}
	return db_commit(&db);
}

static int sweep_page(int store, struct reader names, uint64_t oldest, struct error *err)
{
	AUTO_BUF struct buf doomed = { 0 };

	if (pick_unused(names, oldest, &doomed, err) < 0)
		return -1;
	for (struct reader r = buf_reader(&doomed); r.left;)
		if (courier_object(store, OBJECT_DELETE, reader_text(&r), reader_of(NULL, 0), NULL,
				   err) < 0)
			return -1;
	return 0;
}

int sweep_run(struct error *err)
{
	AUTO_FD int store = courier_open_store(&membership->charter, err);
	AUTO_BUF struct buf names = { 0 };
	char last[OBJECT_NAME_SIZE] = "";
	uint64_t oldest;

	if (store < 0 || begin_era(&oldest, err) < 0)
		return -1;
	do {
		if (courier_object(store, OBJECT_LIST, last, reader_of(NULL, 0), &names, err) < 0 ||
		    sweep_page(store, buf_reader(&names), oldest, err) < 0)
			return -1;
		for (struct reader r = buf_reader(&names); r.left && !r.bad;)
			TEXT_COPY(last, reader_text(&r));
	} while (names.len && *last && upload_era(last) < oldest); /* names sort by era */
	return 0;
}
