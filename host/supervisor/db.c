/*
 * db.c - SQLite: the schema, and transactions.
 * Runs in: supervisor. Values are always bound, never written into SQL.
 */
#include "db.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/statvfs.h>

#include "job.h"
#include "reserve.h"
#include "secret.h"

#define BUSY_TIMEOUT_MS 60000

/* Entry n takes the database from version n to n + 1. A released entry never changes. */
static const char *const migrations[DB_VERSION] = {
	"CREATE TABLE appliance (name TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;"
	"CREATE TABLE teams (id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE,"
	" created_ms INTEGER NOT NULL, max_sandboxes INTEGER NOT NULL, max_vcpus INTEGER NOT NULL,"
	" max_memory_mib INTEGER NOT NULL, max_disk_mib INTEGER NOT NULL,"
	" max_lifetime_s INTEGER NOT NULL, pause_on_shutdown INTEGER NOT NULL) STRICT;"
	"CREATE TABLE keys (id TEXT PRIMARY KEY, name TEXT NOT NULL,"
	" team TEXT NOT NULL REFERENCES teams ON DELETE CASCADE, role INTEGER NOT NULL,"
	" created_ms INTEGER NOT NULL, expires_ms INTEGER NOT NULL,"
	" sha256 BLOB NOT NULL UNIQUE) STRICT;"
	"CREATE TABLE paused (id TEXT PRIMARY KEY, team TEXT NOT NULL REFERENCES teams,"
	" record BLOB NOT NULL) STRICT;"
	"CREATE TABLE snapshots (id TEXT PRIMARY KEY, team TEXT NOT NULL REFERENCES teams,"
	" name TEXT NOT NULL, sandbox TEXT NOT NULL, saved TEXT NOT NULL,"
	" created_ms INTEGER NOT NULL, vcpus INTEGER NOT NULL, memory_mib INTEGER NOT NULL,"
	" disk_mib INTEGER NOT NULL, disk_only INTEGER NOT NULL, disk_synced INTEGER NOT NULL,"
	" stored_mib INTEGER NOT NULL, env BLOB NOT NULL, network BLOB NOT NULL) STRICT;"
	"CREATE TABLE templates (id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE,"
	" build TEXT NOT NULL, created_ms INTEGER NOT NULL) STRICT;"
	"CREATE TABLE ceilings (team TEXT PRIMARY KEY REFERENCES teams ON DELETE CASCADE,"
	" revision INTEGER NOT NULL, sealed BLOB NOT NULL) STRICT;"
	"CREATE TABLE secrets (team TEXT NOT NULL REFERENCES teams ON DELETE CASCADE,"
	" id TEXT NOT NULL UNIQUE, name TEXT NOT NULL, randomized INTEGER NOT NULL,"
	" version INTEGER NOT NULL, created_ms INTEGER NOT NULL, updated_ms INTEGER NOT NULL,"
	" sealed BLOB NOT NULL, UNIQUE (team, name)) STRICT;"
	"CREATE TABLE volumes (id TEXT PRIMARY KEY, team TEXT NOT NULL REFERENCES teams,"
	" name TEXT NOT NULL, token TEXT NOT NULL, size_mib INTEGER NOT NULL,"
	" created_ms INTEGER NOT NULL, UNIQUE (team, name)) STRICT;",

	"CREATE TABLE registries (host TEXT PRIMARY KEY, sealed BLOB NOT NULL) STRICT;"
	"CREATE TABLE builds (id TEXT PRIMARY KEY, team TEXT NOT NULL REFERENCES teams,"
	" template TEXT NOT NULL, name TEXT NOT NULL, created_ms INTEGER NOT NULL,"
	" vcpus INTEGER NOT NULL, memory_mib INTEGER NOT NULL, disk_mib INTEGER NOT NULL,"
	" stored_mib INTEGER NOT NULL, description BLOB NOT NULL) STRICT;"
	"CREATE TABLE images (team TEXT NOT NULL REFERENCES teams ON DELETE CASCADE,"
	" name TEXT NOT NULL, id TEXT NOT NULL, digest TEXT NOT NULL, manifest TEXT NOT NULL,"
	" root TEXT NOT NULL, layers INTEGER NOT NULL, files INTEGER NOT NULL,"
	" size_mib INTEGER NOT NULL, created_ms INTEGER NOT NULL, config BLOB NOT NULL,"
	" pulled INTEGER NOT NULL, UNIQUE (team, name)) STRICT;"
	"CREATE TABLE tags (template TEXT NOT NULL, tag TEXT NOT NULL,"
	" build TEXT NOT NULL REFERENCES builds, created_ms INTEGER NOT NULL,"
	" PRIMARY KEY (template, tag)) STRICT;"
	"ALTER TABLE snapshots ADD private_ports INTEGER NOT NULL DEFAULT 0;"
	"ALTER TABLE snapshots ADD mask_host TEXT NOT NULL DEFAULT '';",

	"ALTER TABLE teams ADD pause_on_pressure INTEGER NOT NULL DEFAULT 0;"
	"ALTER TABLE teams ADD own_templates INTEGER NOT NULL DEFAULT 0;"
	"ALTER TABLE teams ADD max_disk_mib_per_s INTEGER NOT NULL DEFAULT 0;"
	"ALTER TABLE teams ADD max_sandbox_disk_mib_per_s INTEGER NOT NULL DEFAULT 0;",

	"CREATE TABLE mirror (key TEXT PRIMARY KEY, revision INTEGER NOT NULL, value BLOB,"
	" kind TEXT NOT NULL, name TEXT NOT NULL) STRICT;"
	"CREATE INDEX mirror_by_name ON mirror (kind, name);"
	"CREATE INDEX mirror_by_revision ON mirror (revision);"
	"CREATE INDEX mirror_deleted ON mirror (revision) WHERE value IS NULL;"
	"CREATE TABLE mirror_size (len INTEGER NOT NULL) STRICT; INSERT INTO mirror_size VALUES (0);"
	"CREATE TRIGGER mirror_added AFTER INSERT ON mirror WHEN NEW.value NOT NULL"
	" BEGIN UPDATE mirror_size SET len = len + length(NEW.value); END;"
	"CREATE TRIGGER mirror_removed AFTER DELETE ON mirror WHEN OLD.value NOT NULL"
	" BEGIN UPDATE mirror_size SET len = len - length(OLD.value); END;"
	"CREATE TABLE parcels (key TEXT NOT NULL, place TEXT NOT NULL, digest TEXT NOT NULL,"
	" upload TEXT NOT NULL, pieces INTEGER NOT NULL) STRICT;"
	"CREATE INDEX parcels_by_key ON parcels (key);"
	"CREATE INDEX parcels_by_place ON parcels (place);"
	"CREATE INDEX parcels_by_digest ON parcels (digest);"
	"CREATE INDEX parcels_by_upload ON parcels (upload);"
	"CREATE TABLE released (upload TEXT PRIMARY KEY, revision INTEGER NOT NULL) STRICT;"
	"CREATE TABLE changed (kind TEXT NOT NULL, name TEXT NOT NULL) STRICT;",
};

static const char *db_path;
static void (*_Atomic share)(struct db *db);

void db_refuse(struct db *db, enum error_kind kind, const char *fmt, ...)
{
	va_list args;

	if (db->failed)
		return;
	db->failed = true;
	db->err->kind = kind;
	va_start(args, fmt);
	vsnprintf(db->err->text, sizeof(db->err->text), fmt, args);
	va_end(args);
}

/* With no room for a journal, SQLite says only that it cannot open a file. */
static bool is_disk_full(int status)
{
	struct statvfs disk;

	return status == SQLITE_FULL ||
	       (status == SQLITE_CANTOPEN && statvfs(db_path, &disk) == 0 &&
		disk.f_bavail * disk.f_frsize < MIB);
}

static void check(struct db *db, int status)
{
	if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE)
		return;
	if (is_disk_full(status))
		db_refuse(db, ERR_EXHAUSTED, "the state database: the data disk is full");
	else
		db_refuse(db, ERR_INTERNAL, "the state database: %s", sqlite3_errmsg(db->sqlite));
}

static void run_script(struct db *db, const char *sql)
{
	if (!db->failed)
		check(db, sqlite3_exec(db->sqlite, sql, NULL, NULL, NULL));
}

/* In a cluster, whoever has the database may be waiting for etcd. */
static struct db begin(bool is_unshared, struct error *err)
{
	const bool waits = share && job_begin_wait();
	struct db db = { .err = err, .is_unshared = is_unshared };

	check(&db, sqlite3_open(db_path, &db.sqlite));
	sqlite3_busy_timeout(db.sqlite, BUSY_TIMEOUT_MS);
	run_script(&db, is_unshared ? "PRAGMA foreign_keys = OFF" : "PRAGMA foreign_keys = ON");
	run_script(&db, "PRAGMA synchronous = EXTRA;"
			"PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY; BEGIN IMMEDIATE");
	job_end_wait(&waits);
	return db;
}

struct db db_begin(struct error *err)
{
	return begin(false, err);
}

struct db db_begin_unshared(struct error *err)
{
	return begin(true, err);
}

void db_share_by(void (*given)(struct db *db))
{
	share = given;
}

int db_commit(struct db *db)
{
	if (share && !db->is_unshared && !db->failed)
		share(db);
	sqlite3_finalize(db->row);
	run_script(db, "COMMIT");
	sqlite3_close(db->sqlite); /* which undoes what was not committed */
	if (db->has_borrowed)
		reserve_give_back();
	else
		reserve_refill();
	return db->failed ? -1 : 0;
}

bool db_next(struct db *db)
{
	int status = db->failed ? SQLITE_DONE : sqlite3_step(db->row);

	check(db, status);
	return status == SQLITE_ROW;
}

static int bind_bytes(sqlite3_stmt *row, int index, const struct buf *bytes)
{
	return sqlite3_bind_blob(row, index, bytes->len ? (const void *)bytes->data : "",
				 (int)bytes->len, SQLITE_TRANSIENT);
}

bool db_run(struct db *db, const char *sql, const char *types, ...)
{
	sqlite3_stmt *earlier = db->row; /* its texts may be among the arguments */
	va_list args;

	if (db->failed)
		return false;
	if (!db->has_borrowed && strncmp(sql, "DELETE ", strlen("DELETE ")) == 0)
		db->has_borrowed = reserve_borrow();
	check(db, sqlite3_prepare_v2(db->sqlite, sql, -1, &db->row, NULL));
	va_start(args, types);
	for (int i = 1; types[i - 1] && !db->failed; i++) {
		if (types[i - 1] == 't')
			check(db, sqlite3_bind_text(db->row, i, va_arg(args, const char *), -1,
						    SQLITE_TRANSIENT));
		else if (types[i - 1] == 'd')
			check(db, sqlite3_bind_blob(db->row, i, va_arg(args, const uint8_t *),
						    DIGEST_LEN, SQLITE_TRANSIENT));
		else if (types[i - 1] == 'b')
			check(db, bind_bytes(db->row, i, va_arg(args, const struct buf *)));
		else
			check(db, sqlite3_bind_int64(db->row, i, (int64_t)va_arg(args, uint64_t)));
	}
	va_end(args);
	sqlite3_finalize(earlier);
	return db_next(db);
}

uint64_t db_number(struct db *db, int column)
{
	return (uint64_t)sqlite3_column_int64(db->row, column);
}

const char *db_text(struct db *db, int column)
{
	const unsigned char *text = sqlite3_column_text(db->row, column);

	return text ? (const char *)text : "";
}

struct reader db_bytes(struct db *db, int column)
{
	const void *bytes = sqlite3_column_blob(db->row, column);

	return reader_of(bytes, (size_t)sqlite3_column_bytes(db->row, column));
}

static uint64_t read_version(struct db *db)
{
	const uint64_t version = db_run(db, "PRAGMA user_version", "") ? db_number(db, 0) : 0;

	db_next(db);
	if (version > DB_VERSION)
		db_refuse(db, ERR_INCOMPATIBLE,
			  "the state database has version %" PRIu64 ", from a later Redoubt",
			  version);
	return version;
}

int db_check_file(const char *path, struct error *err)
{
	struct db db = { .err = err };

	check(&db, sqlite3_open_v2(path, &db.sqlite, SQLITE_OPEN_READONLY, NULL));
	run_script(&db, "BEGIN");
	if (!read_version(&db) || !db_run(&db, "PRAGMA quick_check", "") ||
	    strcmp(db_text(&db, 0), "ok") != 0)
		db_refuse(&db, ERR_INVALID, "the state database is damaged");
	return db_commit(&db);
}

int db_setup(const char *path, struct error *err)
{
	struct db db;
	uint64_t version;

	db_path = path;
	db = db_begin(err);
	version = read_version(&db);
	for (; version < DB_VERSION; version++) {
		AUTO_FREE char *mark = xasprintf("PRAGMA user_version = %" PRIu64, version + 1);

		run_script(&db, migrations[version]);
		run_script(&db, mark);
	}
	return db_commit(&db);
}
