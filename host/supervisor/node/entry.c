/*
 * entry.c - within the seal are u8 version, text name, u32 length, the parcel, and the body.
 * Runs in: supervisor. Trusts: only what opens.
 */
#include "node/entry.h"

#include <openssl/hmac.h>
#include <stdio.h>
#include <string.h>

#include "lib/log.h"
#include "node/membership.h"
#include "node/parcel.h"

#define VERSION 1 /* a node stops at a later one, so write that only once all can read it */
#define DISGUISE_LEN 16

static const char *const kind_names[KIND_COUNT] = {
	"charter",   "node",   "live",	    "vault",  "token",	  "era",     "system",
	"sandbox",   "volume", "teams",	    "keys",   "ceilings", "secrets", "registries",
	"appliance", "images", "snapshots", "builds", "tags",
};

const char *entry_kind_name(enum kind kind)
{
	return kind < KIND_COUNT ? kind_names[kind] : "";
}

enum kind entry_kind_named(const char *name)
{
	const size_t len = strcspn(name, "/");
	enum kind kind = 0;

	while (kind < KIND_COUNT &&
	       (strlen(kind_names[kind]) != len || memcmp(kind_names[kind], name, len) != 0))
		kind++;
	return kind;
}

struct entry_key entry_disguise(const char *purpose, const char *name)
{
	AUTO_FREE char *both = xasprintf("%s/%s", purpose, name);
	uint8_t key[EVP_MAX_MD_SIZE], mac[EVP_MAX_MD_SIZE];
	struct entry_key disguise;

	if (!HMAC(EVP_sha256(), membership->charter.vault_key, VAULT_KEY_LEN,
		  (const uint8_t *)"names", strlen("names"), key, NULL) ||
	    !HMAC(EVP_sha256(), key, DIGEST_LEN, (const uint8_t *)both, strlen(both), mac, NULL))
		log_fatal("OpenSSL cannot hash");
	for (size_t i = 0; i < DISGUISE_LEN; i++)
		snprintf(disguise.text + 2 * i, 3, "%02x", mac[i]);
	return disguise;
}

struct entry_key entry_key(enum kind kind, const char *name)
{
	struct entry_key key;

	snprintf(key.text, sizeof(key.text), "%.16s/%.32s", entry_kind_name(kind),
		 entry_disguise(entry_kind_name(kind), name).text);
	return key;
}

void entry_seal(const struct etcd_entry *entry, struct buf *out)
{
	AUTO_WIPE struct buf plain = { 0 };

	buf_u8(&plain, VERSION);
	buf_text(&plain, entry->name);
	buf_u32(&plain, (uint32_t)entry->parcel.left);
	buf_add(&plain, entry->parcel.at, entry->parcel.left);
	buf_add(&plain, entry->body.at, entry->body.left);
	vault_seal(entry_key(entry->kind, entry->name).text, buf_reader(&plain), out);
}

struct etcd_entry *entry_open(const char *key, uint64_t revision, struct reader sealed,
			      struct error *err)
{
	struct etcd_entry *entry = xcalloc(1, sizeof(*entry));
	const int result = vault_open(key, sealed, &entry->plain, err);
	struct reader r = buf_reader(&entry->plain);
	const uint8_t version = reader_u8(&r);
	size_t len;

	list_init(&entry->link);
	entry->kind = entry_kind_named(key);
	entry->revision = revision;
	entry->name = reader_text(&r);
	len = reader_u32(&r);
	entry->parcel = reader_part(&r, len);
	entry->body = r;
	if (result == 0 && version == VERSION && !r.bad && parcel_is_sound(entry->parcel))
		return entry;
	if (result == 0 && version > VERSION)
		error_set(err, ERR_INCOMPATIBLE, "etcd's key %s is from a later Redoubt", key);
	else
		error_set(err, ERR_INVALID, "etcd's key %s is damaged", key);
	entry_free(entry);
	return NULL;
}

void entry_free(struct etcd_entry *entry)
{
	if (!entry)
		return;
	list_remove(&entry->link);
	vault_wipe(&entry->plain);
	free(entry);
}

struct etcd_entry *entry_of_row(struct db *db)
{
	struct etcd_entry *entry =
		entry_open(db_text(db, 0), db_number(db, 1), db_bytes(db, 2), db->err);

	db->failed |= !entry;
	return entry;
}

struct etcd_entry *entry_load(struct db *db, enum kind kind, const char *name)
{
	return db_run(db,
		      "SELECT key, revision, value FROM mirror WHERE key = ? AND value NOT NULL",
		      "t", entry_key(kind, name).text)
		       ? entry_of_row(db)
		       : NULL;
}

void entry_store(struct db *db, const char *key, uint64_t revision, const struct etcd_entry *entry,
		 struct reader sealed)
{
	AUTO_BUF struct buf value = { 0 };
	struct parcel_file file;
	struct parcel parcel;

	db_run(db,
	       "INSERT INTO released SELECT upload, ?2 FROM parcels WHERE key = ?1"
	       " ON CONFLICT DO UPDATE SET revision = max(revision, ?2)",
	       "tn", key, revision);
	db_run(db, "DELETE FROM parcels WHERE key = ?", "t", key);
	if (db_run(db, "DELETE FROM mirror WHERE key = ? RETURNING kind, name", "t", key) && !entry)
		db_run(db, "INSERT INTO mirror VALUES (?, ?, NULL, ?, ?)", "tntt", key, revision,
		       db_text(db, 0), db_text(db, 1));
	if (!entry)
		return;
	buf_add(&value, sealed.at, sealed.left);
	db_run(db, "INSERT INTO mirror VALUES (?, ?, ?, ?, ?)", "tnbtt", key, revision, &value,
	       entry_kind_name(entry->kind), entry->name);
	for (parcel = parcel_read(entry->parcel); parcel_next(&parcel, &file);)
		db_run(db, "INSERT INTO parcels VALUES (?, ?, ?, ?, ?)", "ttttn", key, parcel.place,
		       file.digest, file.upload, (uint64_t)file.pieces);
}

void entry_admit(struct db *db)
{
	if (db_run(db, "SELECT 1 FROM mirror_size WHERE len >= ?", "n", (uint64_t)ENTRIES_LEN_MAX))
		db_refuse(db, ERR_EXHAUSTED,
			  "the cluster is at its limit of %lu MiB of records in etcd",
			  ENTRIES_LEN_MAX / MIB);
}
