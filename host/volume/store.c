/*
 * store.c - the schema, transactions, and the volume's size.
 * Runs in: volume. Values are always bound, never written into SQL.
 */
#include "store.h"

#include <errno.h>
#include <inttypes.h>
#include <sqlite3.h>
#include <stdarg.h>
#include <string.h>

#include "lib/clock.h"
#include "lib/log.h"
#include "vfs.h"

#define STATEMENTS_MAX 64
#define FREE_PAGES_KEPT 256
/* More nodes than can be made between two syncs. */
#define UNSYNCED_NODES_MAX 65536UL

/* With the lock held for good, the log needs no shared memory. */
static const char settings[] = "PRAGMA locking_mode = EXCLUSIVE; PRAGMA temp_store = MEMORY;"
			       "PRAGMA synchronous = NORMAL; PRAGMA cache_size = -8192;"
			       "PRAGMA journal_size_limit = 16777216";
static const char format[] = "PRAGMA page_size = 8192; PRAGMA journal_mode = MEMORY;"
			     "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL";
static const char schema[] =
	"CREATE TABLE nodes (id INTEGER PRIMARY KEY AUTOINCREMENT, parent INTEGER, mode INTEGER,"
	" uid INTEGER, gid INTEGER, links INTEGER, size INTEGER, atime_ns INTEGER,"
	" mtime_ns INTEGER, ctime_ns INTEGER) STRICT;"
	"CREATE TABLE entries (id INTEGER PRIMARY KEY, parent INTEGER, name BLOB, node INTEGER,"
	" type INTEGER, UNIQUE (parent, name)) STRICT;"
	"CREATE INDEX entries_in_order ON entries (parent);"
	"CREATE TABLE chunks (id INTEGER PRIMARY KEY, bytes BLOB) STRICT;"
	"CREATE TABLE orphans (node INTEGER PRIMARY KEY, due_ms INTEGER, kept_ms INTEGER) STRICT;"
	"CREATE INDEX orphans_in_order ON orphans (due_ms);"
	"CREATE TABLE receipts (id INTEGER PRIMARY KEY, session INTEGER, serial INTEGER,"
	" reply BLOB, UNIQUE (session, serial)) STRICT;"
	"PRAGMA user_version = 1";

static struct {
	sqlite3 *sqlite;
	int log_fd;
	uint64_t size, used;
	struct {
		const char *sql;
		sqlite3_stmt *compiled;
	} statements[STATEMENTS_MAX];
	sqlite3_stmt *row; /* of the query in progress */
	int failure;
	bool is_dirty, is_broken;
	bool is_readable, is_writable; /* on a full disk, opening stops short of these */
	struct error fault; /* the last that SQLite reported */
} store;

void store_refuse(int number)
{
	if (!store.failure)
		store.failure = number;
}

bool store_failed(void)
{
	return store.failure != 0;
}

static void check(int status)
{
	if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE || store.failure)
		return;
	store.failure = status == SQLITE_FULL ? ENOSPC : EIO;
	if (status != SQLITE_FULL && !*store.fault.text)
		log_line("%s", sqlite3_errstr(status));
	error_set(&store.fault, ERR_INTERNAL, "the volume is damaged, or its disk has failed: %s",
		  sqlite3_errstr(status));
}

static void end_query(void)
{
	sqlite3_reset(store.row);
	store.row = NULL;
}

static void run_script(const char *sql)
{
	end_query();
	if (!store.failure)
		check(sqlite3_exec(store.sqlite, sql, NULL, NULL, NULL));
}

static sqlite3_stmt *compile(const char *sql)
{
	for (size_t i = 0; i < STATEMENTS_MAX; i++) {
		if (!store.statements[i].sql)
			check(sqlite3_prepare_v2(store.sqlite, sql, -1,
						 &store.statements[i].compiled, NULL));
		if (!store.statements[i].sql && !store.failure)
			store.statements[i].sql = sql;
		if (store.failure || store.statements[i].sql == sql)
			return store.statements[i].compiled;
	}
	log_fatal("there are more than %d statements", STATEMENTS_MAX);
}

static int bind_bytes(int index, const void *bytes, size_t len)
{
	return sqlite3_bind_blob(store.row, index, len ? bytes : "", (int)len, SQLITE_STATIC);
}

bool store_run(const char *sql, const char *types, ...)
{
	va_list args;

	end_query();
	store.row = store.failure ? NULL : compile(sql);
	va_start(args, types);
	for (int i = 1; types[i - 1] && !store.failure; i++) {
		if (types[i - 1] == 't') {
			const char *name = va_arg(args, const char *);

			check(bind_bytes(i, name, strlen(name)));
		} else if (types[i - 1] == 'b') {
			const struct reader bytes = va_arg(args, struct reader);

			check(bind_bytes(i, bytes.at, bytes.left));
		} else {
			check(sqlite3_bind_int64(store.row, i, (int64_t)va_arg(args, uint64_t)));
		}
	}
	va_end(args);
	return store_next();
}

bool store_next(void)
{
	const int status = store.failure ? SQLITE_DONE : sqlite3_step(store.row);

	check(status);
	return status == SQLITE_ROW;
}

uint64_t store_number(int column)
{
	return (uint64_t)sqlite3_column_int64(store.row, column);
}

const char *store_text(int column)
{
	const unsigned char *text = sqlite3_column_text(store.row, column);

	return text ? (const char *)text : "";
}

struct reader store_bytes(int column)
{
	const void *bytes = sqlite3_column_blob(store.row, column);

	return reader_of(bytes, (size_t)sqlite3_column_bytes(store.row, column));
}

static uint64_t ask(const char *sql)
{
	return store_run(sql, "") ? store_number(0) : 0;
}

static uint64_t count_free_pages(void)
{
	return ask("PRAGMA freelist_count");
}

static uint64_t measure(void)
{
	return (ask("PRAGMA page_count") - count_free_pages()) * STORE_PAGE_LEN;
}

int store_commit(bool bounded)
{
	const bool wrote =
		!store.failure && sqlite3_txn_state(store.sqlite, NULL) == SQLITE_TXN_WRITE;
	const uint64_t used = wrote ? measure() : store.used;

	if ((wrote && !store.is_writable) || (bounded && used > store.size && used > store.used))
		store_refuse(ENOSPC);
	store_run("COMMIT", "");
	end_query();
	if (store.failure) {
		sqlite3_exec(store.sqlite, "ROLLBACK", NULL, NULL, NULL);
		return store.failure;
	}
	store.used = used;
	store.is_dirty |= wrote;
	return 0;
}

uint64_t store_size(void)
{
	return store.size;
}

uint64_t store_used(void)
{
	return MIN(store.used, store.size);
}

bool store_shrink(void)
{
	if (count_free_pages() <= FREE_PAGES_KEPT)
		return false;
	run_script("PRAGMA incremental_vacuum(256)");
	if (count_free_pages() <= FREE_PAGES_KEPT)
		run_script("COMMIT; PRAGMA wal_checkpoint(TRUNCATE); BEGIN");
	return true;
}

bool store_is_dirty(void)
{
	return store.is_dirty;
}

/* SQLite syncs the database itself before it reuses the log. */
int store_sync(void)
{
	if (store.is_dirty && fdatasync(store.log_fd) < 0) {
		/* The kernel says so once, and may have dropped the pages. */
		error_set_errno(&store.fault, "the volume's disk has failed");
		store.is_broken = true;
	}
	store.is_dirty = false;
	return store.is_broken ? EIO : 0;
}

/* Anyone may write in a new root, since a template's user can have any id. */
static void make_tables(void)
{
	run_script(schema);
	store_run("INSERT INTO nodes VALUES (?1, ?1, ?2, 0, 0, 1, 0, ?3, ?3, ?3)", "nnn",
		  (uint64_t)STORE_ROOT, (uint64_t)040777, clock_ns(CLOCK_REALTIME));
}

/* All that must be written before any change. If the disk is full, it can be tried again. */
static void prepare(void)
{
	uint64_t version;
	int failure;

	if (store_run("PRAGMA journal_mode", "") && strcmp(store_text(0), "wal") != 0)
		run_script(format);
	run_script("BEGIN");
	version = ask("PRAGMA user_version");
	if (version > STORE_VERSION) {
		error_set(&store.fault, ERR_INCOMPATIBLE,
			  "the volume has version %" PRIu64 ", from a later Redoubt", version);
		store_refuse(EIO);
	}
	if (version == 0)
		make_tables();
	else
		store.used = measure();
	/* A saved guest may know ids that a power cut took back. They must not be used again. */
	store_run("UPDATE sqlite_sequence SET seq = seq + ?", "n", UNSYNCED_NODES_MAX);
	store.is_writable = true;
	failure = store_commit(false);
	store.is_writable = !failure;
	store.is_readable = !failure || version != 0;
	store.is_broken = failure && failure != ENOSPC;
	store_sync();
}

void store_begin(void)
{
	store.failure = 0;
	if (!store.is_writable && !store.is_broken)
		prepare();
	store.failure = store.is_broken ? EIO : store.is_readable ? 0 : ENOSPC;
	store_run("BEGIN", "");
}

int store_open(int store_fd, int log_fd, uint32_t size_mib, struct error *err)
{
	store.log_fd = log_fd;
	store.size = size_mib * MIB;
	vfs_register(store_fd, log_fd);
	check(sqlite3_open("store", &store.sqlite));
	sqlite3_db_config(store.sqlite, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
	run_script(settings);
	prepare();
	*err = store.fault;
	return store.is_broken ? -1 : 0;
}

void store_close(void)
{
	for (size_t i = 0; i < STATEMENTS_MAX; i++)
		sqlite3_finalize(store.statements[i].compiled);
	sqlite3_close(store.sqlite);
	memset(&store, 0, sizeof(store));
}

const struct error *store_fault(void)
{
	return store.is_broken ? &store.fault : NULL;
}
