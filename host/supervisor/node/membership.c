/*
 * membership.c - two values of the table `appliance`, each sealed by the appliance's own key and
 * then in hexadecimal: the membership, and the keys of every cluster and node that it has known.
 * Runs in: supervisor.
 */
#include "node/membership.h"

#include <string.h>

#include "audit.h"
#include "lib/clock.h"
#include "lib/log.h"
#include "lib/loop.h"

#define VERSION 1
#define MEMBERSHIP_NAME "membership"
#define KEYS_NAME "vault_keys"
#define RESTART_DELAY_MS 200

const struct membership *_Atomic membership;
static char own_id[NODE_ID_SIZE];
static bool is_restarting;

const char *membership_node(void)
{
	return own_id;
}

struct membership *membership_new(const struct membership *like, struct reader charter,
				  struct error *err)
{
	struct membership *made = xmemdup(like, sizeof(*like));

	TEXT_COPY(made->node, own_id);
	if (!*made->mark) {
		secret_new_mark(made->mark);
		secret_bytes(&made->lease, sizeof(made->lease));
		made->lease = made->lease >> 1 | 1; /* etcd's is signed, and 0 is none */
	}
	made->encoded_charter = (struct buf){ 0 };
	buf_add(&made->encoded_charter, charter.at, charter.left);
	if (charter_read(buf_reader(&made->encoded_charter), &made->charter, err) == 0)
		return made;
	membership_free(made);
	return NULL;
}

void membership_free(struct membership *doomed)
{
	if (!doomed)
		return;
	vault_wipe(&doomed->encoded_charter);
	explicit_bzero(&doomed->ca, sizeof(doomed->ca));
	free(doomed);
}

static void store_value(struct db *db, const char *name, const struct buf *plain)
{
	AUTO_BUF struct buf sealed = { 0 };

	vault_seal_as_own(name, buf_reader(plain), &sealed);
	db_run(db, "REPLACE INTO appliance VALUES (?, hex(?))", "tb", name, &sealed);
}

static bool load_value(struct db *db, const char *name, struct buf *plain)
{
	if (!db_run(db, "SELECT unhex(value) FROM appliance WHERE name = ?", "t", name))
		return false;
	db->failed = vault_open(name, db_bytes(db, 0), plain, db->err) < 0;
	return !db->failed;
}

void membership_store(struct db *db, const struct membership *next)
{
	AUTO_WIPE struct buf plain = { 0 };

	if (!next || !membership) {
		db_run(db, "DELETE FROM mirror", "");
		db_run(db, "DELETE FROM parcels", "");
	}
	if (!next) {
		db_run(db, "DELETE FROM appliance WHERE name = ?", "t", MEMBERSHIP_NAME);
		return;
	}
	buf_u32(&plain, VERSION);
	buf_text(&plain, next->mark);
	buf_text(&plain, next->labels);
	buf_u32(&plain, next->address);
	buf_u64(&plain, next->lease);
	buf_u8(&plain, next->is_founder);
	buf_text(&plain, next->ca.certificate);
	buf_text(&plain, next->ca.key);
	buf_add(&plain, next->encoded_charter.data, next->encoded_charter.len);
	store_value(db, MEMBERSHIP_NAME, &plain);
}

void membership_store_keys(struct db *db)
{
	AUTO_WIPE struct buf keys = { 0 };

	vault_list_keys(&keys);
	store_value(db, KEYS_NAME, &keys);
}

static struct membership *decode(struct reader r, struct error *err)
{
	const uint32_t version = reader_u32(&r);
	struct membership like = { 0 };

	TEXT_COPY(like.mark, reader_text(&r));
	TEXT_COPY(like.labels, reader_text(&r));
	like.address = reader_u32(&r);
	like.lease = reader_u64(&r);
	like.is_founder = reader_u8(&r);
	TEXT_COPY(like.ca.certificate, reader_text(&r));
	TEXT_COPY(like.ca.key, reader_text(&r));
	if (version == VERSION)
		return membership_new(&like, r, err);
	error_set(err, ERR_INCOMPATIBLE, "it has version %u, from a later Redoubt", version);
	return NULL;
}

/* So that one CA vouches for every node, and a built-in template has one id on all of them. */
static void conform(struct db *db, const struct charter *charter)
{
	db_run(db, "REPLACE INTO appliance VALUES ('ca_certificate', ?), ('ca_key', ?)", "tt",
	       charter->api_ca, charter->api_ca_key);
	for (size_t i = 0; i < CHARTER_BUILTINS; i++) {
		char build[UUID_SIZE];

		secret_uuid(build);
		db_run(db,
		       "INSERT INTO templates VALUES (?, ?, ?, ?)"
		       " ON CONFLICT (name) DO UPDATE SET id = excluded.id",
		       "tttn", charter->builtin_ids[i], charter_builtin_names[i], build,
		       clock_wall_ms());
	}
}

int membership_setup(struct error *err)
{
	AUTO_WIPE struct buf plain = { 0 }, keys = { 0 };
	struct db db;

	if (vault_setup(DATA_DIR, err) < 0)
		return -1;
	db = db_begin(err);
	if (db_run(&db, "SELECT value FROM appliance WHERE name = 'node_id'", ""))
		TEXT_COPY(own_id, db_text(&db, 0));
	if (load_value(&db, KEYS_NAME, &keys))
		vault_add_keys(buf_reader(&keys));
	if (load_value(&db, MEMBERSHIP_NAME, &plain)) {
		membership = decode(buf_reader(&plain), err);
		db.failed = !membership;
	}
	if (membership) {
		vault_seal_with(membership->charter.vault_key);
		secret_use_mark(membership->mark);
	}
	if (membership && !db_run(&db, "SELECT 1 FROM mirror", "")) { /* it has only just joined */
		membership_store_keys(&db);
		conform(&db, &membership->charter);
	}
	return db_commit(&db) < 0 ? fail_wrap(err, "read the appliance's place in its cluster") : 0;
}

static _Noreturn void on_closed(void)
{
	_exit(0);
}

static void on_restart(UNUSED struct timer *timer)
{
	log_line("starting again, as the appliance's place in its cluster has changed");
	audit_close(on_closed);
}

void membership_restart(void)
{
	static struct timer timer;

	if (!is_restarting)
		timer_start(&timer, RESTART_DELAY_MS, on_restart);
	is_restarting = true;
}

bool membership_is_restarting(void)
{
	return is_restarting;
}
