/*
 * db.h - the state database. Every use blocks, so it belongs in a job or in start-up.
 *
 * A struct db is one transaction, and failure sticks: run the statements, then see what db_commit()
 * says. In `sql`, each ? takes an argument, whose type is a letter of `types`: t for text, n for a
 * uint64_t, d for a digest, b for a const struct buf *.
 *
 * A transaction whose first change is a statement that begins with DELETE works on a full disk too.
 */
#pragma once

#include <sqlite3.h>

#include "lib/buf.h"
#include "lib/error.h"

#define DB_VERSION 4

struct db {
	sqlite3 *sqlite;
	sqlite3_stmt *row; /* of the query in progress */
	struct error *err;
	bool failed;
	bool has_borrowed; /* from the reserve */
	bool is_unshared;
	bool may_be_shared; /* even if it has failed, the cluster may have its changes */
	const struct buf *parcel; /* from depot_put(), for the rows with files that it writes */
};

/* Makes the tables if the file is new, and refuses one from a later version. */
int db_setup(const char *path, struct error *err);
/* Whether another file is a whole database that db_setup() would take. */
int db_check_file(const char *path, struct error *err);

struct db db_begin(struct error *err);
/* For rows that come from a cluster, each as its own change: none cascades, and none is shared. */
struct db db_begin_unshared(struct error *err);
/* In a cluster: each other transaction ends with `share`, which may fail it. */
void db_share_by(void (*share)(struct db *db));
/* Ends the transaction either way. Once it gives 0, the change survives a power cut. */
int db_commit(struct db *db);
/* Makes the transaction fail, unless it has already. */
PRINTF(3) void db_refuse(struct db *db, enum error_kind kind, const char *fmt, ...);

/* Runs a statement, and gives whether it has a first row. It ends any query in progress. */
bool db_run(struct db *db, const char *sql, const char *types, ...);
bool db_next(struct db *db);

uint64_t db_number(struct db *db, int column);
/* Good until the next row. */
const char *db_text(struct db *db, int column);
struct reader db_bytes(struct db *db, int column);
