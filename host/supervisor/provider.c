/*
 * provider.c - the provider's settings in memory and in the database, and what they give a user.
 * Runs in: supervisor.
 *
 * They are one value of the table `appliance`: sealed, then in hexadecimal. Within the seal are u8
 * version, text revision, the endpoints and the entry.
 */
#include "provider.h"

#include <openssl/crypto.h>
#include <stdio.h>
#include <string.h>

#include "directory.h"
#include "event.h"
#include "vault.h"

#define VERSION 1
#define NAME "sign_in_provider"

static struct provider *current;

const struct provider *provider_current(struct error *err)
{
	if (!current)
		error_set(err, ERR_NOT_FOUND,
			  "there is no sign-in provider; `redoubt sso set` names one");
	return current;
}

static struct provider *decode(struct reader content, struct error *err)
{
	struct provider *provider = xcalloc(1, sizeof(*provider));
	struct reader r;
	uint8_t version;

	buf_add(&provider->content, content.at, content.left);
	r = buf_reader(&provider->content);
	version = reader_u8(&r);
	provider->revision = reader_text(&r);
	if (version != VERSION || strlen(provider->revision) != UUID_SIZE - 1)
		error_set(err, ERR_INCOMPATIBLE, "they are from a later Redoubt");
	else if (provider_entry_read_endpoints(&r, &provider->endpoints, err) == 0 &&
		 provider_entry_read(&r, &provider->entry, err) == 0)
		return provider;
	provider_free(provider);
	return NULL;
}

static void encode(const char *revision, struct reader endpoints, struct reader entry,
		   struct buf *out)
{
	vault_wipe(out);
	buf_u8(out, VERSION);
	buf_text(out, revision);
	buf_add(out, endpoints.at, endpoints.left);
	buf_add(out, entry.at, entry.left);
}

struct provider *provider_new(struct reader endpoints, struct reader entry, struct error *err)
{
	AUTO_WIPE struct buf content = { 0 };
	struct provider_endpoints unused;
	struct reader rest = endpoints;
	char revision[UUID_SIZE];

	/* Or else a fetcher could put an entry of its own after them. */
	if (provider_entry_read_endpoints(&rest, &unused, err) < 0 || rest.left) {
		error_set(err, ERR_INTERNAL, "the fetcher's answer is malformed");
		return NULL;
	}
	if (current) {
		encode(current->revision, endpoints, entry, &content);
		if (content.len == current->content.len &&
		    memcmp(content.data, current->content.data, content.len) == 0)
			return decode(buf_reader(&content), err);
	}
	secret_uuid(revision);
	encode(revision, endpoints, entry, &content);
	return decode(buf_reader(&content), err);
}

void provider_free(struct provider *provider)
{
	if (provider)
		vault_wipe(&provider->content);
	free(provider);
}

void provider_store(struct db *db, const struct provider *provider)
{
	AUTO_BUF struct buf sealed = { 0 };

	if (!provider) {
		db_run(db, "DELETE FROM appliance WHERE name = ?", "t", NAME);
		return;
	}
	vault_seal(NAME, buf_reader(&provider->content), &sealed);
	db_run(db, "INSERT OR REPLACE INTO appliance VALUES (?, hex(?))", "tb", NAME, &sealed);
}

void provider_install(struct provider *provider)
{
	provider_free(current);
	current = provider;
	sign_in_set_provider(provider ? provider->revision : "");
}

void provider_replace(const char *hex)
{
	AUTO_WIPE struct buf plain = { 0 };
	long len = 0;
	uint8_t *sealed = hex ? OPENSSL_hexstr2buf(hex, &len) : NULL;
	struct error fault;

	if (hex && vault_open(NAME, reader_of(sealed, (size_t)len), &plain, &fault) == 0)
		provider_install(decode(buf_reader(&plain), &fault));
	else
		provider_install(NULL);
	OPENSSL_free(sealed);
	if (hex && !current)
		event_emit((struct event_source){ "", ACTOR_SYSTEM, "", true }, "provider.failed",
			   "its settings must be given again: %s", fault.text);
}

int provider_setup(struct error *err)
{
	struct db db = db_begin(err);

	if (db_run(&db, "SELECT value FROM appliance WHERE name = ?", "t", NAME))
		provider_replace(db_text(&db, 0));
	return db_commit(&db);
}

/* The same at each sign-in, and of version 8, which no key's id has. */
static void derive_id(const char *issuer, const char *subject, char id[UUID_SIZE])
{
	AUTO_FREE char *both = xasprintf("%s %s", issuer, subject);
	uint8_t digest[DIGEST_LEN];

	secret_digest(both, digest);
	digest[6] = (digest[6] & 0x0f) | 0x80;
	digest[8] = (digest[8] & 0x3f) | 0x80;
	for (size_t i = 0; i < 16; i++)
		id += snprintf(id, 4, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "",
			       digest[i]);
}

static void grant(struct sign_in *draft, const struct provider_mapping *mapping)
{
	for (uint32_t i = 0; i < draft->grant_count; i++)
		if (strcmp(draft->grants[i].team, mapping->team) == 0)
			return;
	if (draft->grant_count == SIGN_IN_TEAMS_MAX || !directory_team_by_id(mapping->team))
		return;
	TEXT_COPY(draft->grants[draft->grant_count].team, mapping->team);
	draft->grants[draft->grant_count++].role = mapping->role;
}

void provider_draft(const struct provider *provider, const char *subject, const char *name,
		    const uint8_t *is_member, struct sign_in *draft)
{
	const struct provider_entry *entry = &provider->entry;

	*draft = (struct sign_in){ 0 };
	derive_id(entry->issuer, subject, draft->holder);
	TEXT_COPY(draft->name, name);
	TEXT_COPY(draft->provider, provider->revision);
	for (enum role role = ROLE_ADMINISTRATOR; role >= ROLE_READ_ONLY; role--)
		for (uint32_t i = 0; i < entry->mapping_count; i++)
			if (is_member[i] && entry->mappings[i].role == role)
				grant(draft, &entry->mappings[i]);
}
