/*
 * sweep.c - one pass over the bucket.
 * Runs in: supervisor, on the leader.
 */
#include "node/sweep.h"

#include <string.h>

#include "node/courier.h"
#include "node/mirror.h"
#include "node/proposal.h"
#include "node/upload.h"

#define TRIES 8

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

/* A deletion of this node's own is stored ahead of the news, in which the file may have a new user.
 */
static int pick_unnamed(struct reader names, uint64_t oldest, struct buf *doomed, struct error *err)
{
	struct db db = db_begin(err);

	if (db_run(&db,
		   "SELECT 1 FROM mirror WHERE revision >"
		   " (SELECT revision FROM mirror WHERE key = 'revision')",
		   ""))
		db_refuse(&db, ERR_CONFLICT, "the catalogue kept changing");
	while (names.left && !names.bad) {
		const char *name = reader_text(&names);
		AUTO_FREE char *upload = xmemdup(name, strcspn(name, "/"));

		if (upload_era(name) < oldest &&
		    !db_run(&db, "SELECT 1 FROM parcels WHERE upload = ?", "t", upload) &&
		    !db.failed)
			buf_text(doomed, name);
	}
	return db_commit(&db);
}

static int sweep_page(int store, struct reader names, uint64_t oldest, struct error *err)
{
	AUTO_BUF struct buf doomed = { 0 };

	for (int tries = 1; pick_unnamed(names, oldest, &doomed, err) < 0; tries++) {
		buf_free(&doomed);
		if (err->kind != ERR_CONFLICT || tries == TRIES || mirror_catch_up(err) < 0)
			return -1;
	}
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
