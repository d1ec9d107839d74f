/*
 * provider_entry.c - its encoding and its limits.
 * Runs in: api, supervisor, fetcher. Trusts: no byte of one, until it has been read here.
 */
#include "lib/provider_entry.h"

#include <string.h>

#include "lib/control_protocol.h"
#include "lib/policy_ranges.h"

#define VERSION 1
#define SCHEME "https://"
#define LIFETIME_MIN_S 1
#define LIFETIME_MAX_S (7 * 24 * 3600)
/* With these the largest entry fits in one message. */
#define WORD_MAX 256
#define SECRET_MAX 1024
#define CA_MAX (24 * KIB)

static bool is_visible_ascii(const char *text, const char *excluded)
{
	for (; *text; text++)
		if (*text <= ' ' || *text > '~' || strchr(excluded, *text))
			return false;
	return true;
}

bool provider_entry_authority(const char *url, char authority[AUTHORITY_SIZE])
{
	if (strncmp(url, SCHEME, strlen(SCHEME)) != 0 || strlen(url) > PROVIDER_URL_MAX ||
	    !is_visible_ascii(url, "#\\"))
		return false;
	url += strlen(SCHEME);
	return reference_clean_registry(url, strcspn(url, "/?"), authority);
}

bool provider_entry_serves(const char *url, const char *name, uint16_t port)
{
	char authority[AUTHORITY_SIZE], *rest = authority;

	return provider_entry_authority(url, authority) && strcmp(strsep(&rest, ":"), name) == 0 &&
	       port == (rest ? strtoul(rest, NULL, 10) : HTTPS_PORT);
}

static int check_url(const char *what, const char *url, struct error *err)
{
	char authority[AUTHORITY_SIZE];

	if (provider_entry_authority(url, authority))
		return 0;
	return fail(
		err, ERR_INVALID,
		"%s must be an https:// URL of at most %d bytes, with a name or an IPv4 address, and no login or fragment",
		what, PROVIDER_URL_MAX);
}

static int check_text(const char *what, const char *text, size_t max, struct error *err)
{
	if (!*text || strlen(text) > max)
		return fail(err, ERR_INVALID, "%s must have 1 to %zu bytes", what, max);
	for (; *text; text++)
		if ((uint8_t)*text < ' ' || *text == 0x7f)
			return fail(err, ERR_INVALID, "%s holds a control character", what);
	return 0;
}

static int check_scopes(const char *scopes, struct error *err)
{
	AUTO_FREE char *copy = xstrdup(scopes);
	bool has_openid = false;

	if (strlen(scopes) > PROVIDER_URL_MAX)
		return fail(err, ERR_INVALID, "scopes are over the limit of %d bytes",
			    PROVIDER_URL_MAX);
	for (char *rest = *copy ? copy : NULL; rest;) {
		const char *scope = strsep(&rest, " ");

		if (!*scope || !is_visible_ascii(scope, "\"\\"))
			return fail(err, ERR_INVALID,
				    "a scope is a word of ASCII, with no quote or backslash");
		has_openid |= strcmp(scope, "openid") == 0;
	}
	return has_openid ? 0 : fail(err, ERR_INVALID, "scopes must include openid");
}

static int check_mapping(const struct provider_mapping *mapping, struct error *err)
{
	if (mapping->role < ROLE_READ_ONLY || mapping->role > ROLE_ADMINISTRATOR)
		return fail(err, ERR_INVALID, "there is no role %u", mapping->role);
	if (check_text("group", mapping->group, WORD_MAX, err) < 0)
		return -1;
	return check_text("team", mapping->team, NAME_SIZE - 1, err);
}

static int check(const struct provider_entry *entry, struct error *err)
{
	if (check_text("label", entry->label, NAME_SIZE - 1, err) < 0 ||
	    check_url("issuer", entry->issuer, err) < 0 ||
	    check_text("clientID", entry->client_id, WORD_MAX, err) < 0 ||
	    (*entry->client_secret &&
	     check_text("clientSecret", entry->client_secret, SECRET_MAX, err) < 0) ||
	    check_scopes(entry->scopes, err) < 0 ||
	    check_text("groupsClaim", entry->groups_claim, WORD_MAX, err) < 0)
		return -1;
	if (strchr(entry->issuer, '?'))
		return fail(err, ERR_INVALID, "issuer cannot have a query");
	if (strlen(entry->ca) > CA_MAX)
		return fail(err, ERR_INVALID, "the CA is over the limit of %lu bytes", CA_MAX);
	if (entry->lifetime_s < LIFETIME_MIN_S || entry->lifetime_s > LIFETIME_MAX_S)
		return fail(err, ERR_INVALID, "lifetimeSeconds must be from %d to %d",
			    LIFETIME_MIN_S, LIFETIME_MAX_S);
	for (uint32_t i = 0; i < entry->mapping_count; i++)
		if (check_mapping(&entry->mappings[i], err) < 0)
			return fail_wrap(err, "mapping %u", i + 1);
	return 0;
}

void provider_entry_encode(const struct provider_entry *entry, struct buf *out)
{
	buf_u8(out, VERSION);
	buf_text(out, entry->label);
	buf_text(out, entry->issuer);
	buf_text(out, entry->client_id);
	buf_text(out, entry->client_secret);
	buf_text(out, entry->ca);
	buf_text(out, entry->scopes);
	buf_text(out, entry->groups_claim);
	buf_u32(out, entry->lifetime_s);
	buf_u32(out, entry->mapping_count);
	for (uint32_t i = 0; i < entry->mapping_count; i++) {
		buf_text(out, entry->mappings[i].group);
		buf_text(out, entry->mappings[i].team);
		buf_u8(out, entry->mappings[i].role);
	}
}

static int fail_as_malformed(struct error *err)
{
	return fail(err, ERR_INVALID, "the provider's entry is malformed, or of a later version");
}

int provider_entry_read(struct reader *r, struct provider_entry *entry, struct error *err)
{
	const uint8_t version = reader_u8(r);

	entry->label = reader_text(r);
	entry->issuer = reader_text(r);
	entry->client_id = reader_text(r);
	entry->client_secret = reader_text(r);
	entry->ca = reader_text(r);
	entry->scopes = reader_text(r);
	entry->groups_claim = reader_text(r);
	entry->lifetime_s = reader_u32(r);
	entry->mapping_count = reader_u32(r);
	if (version != VERSION || entry->mapping_count > PROVIDER_MAPPINGS_MAX)
		return fail_as_malformed(err);
	for (uint32_t i = 0; i < entry->mapping_count; i++) {
		entry->mappings[i].group = reader_text(r);
		entry->mappings[i].team = reader_text(r);
		entry->mappings[i].role = reader_u8(r);
	}
	return r->bad ? fail_as_malformed(err) : check(entry, err);
}

void provider_entry_encode_endpoints(const struct provider_endpoints *endpoints, struct buf *out)
{
	buf_u8(out, VERSION);
	buf_text(out, endpoints->authorization);
	buf_text(out, endpoints->token);
	buf_text(out, endpoints->keys);
	buf_text(out, endpoints->user_info);
	buf_u8(out, endpoints->takes_secret_in_body);
	buf_u8(out, endpoints->names_itself);
}

int provider_entry_read_endpoints(struct reader *r, struct provider_endpoints *endpoints,
				  struct error *err)
{
	const uint8_t version = reader_u8(r);

	endpoints->authorization = reader_text(r);
	endpoints->token = reader_text(r);
	endpoints->keys = reader_text(r);
	endpoints->user_info = reader_text(r);
	endpoints->takes_secret_in_body = reader_u8(r);
	endpoints->names_itself = reader_u8(r);
	if (version != VERSION || r->bad)
		return fail_as_malformed(err);
	if (check_url("its authorization_endpoint", endpoints->authorization, err) < 0 ||
	    check_url("its token_endpoint", endpoints->token, err) < 0 ||
	    check_url("its jwks_uri", endpoints->keys, err) < 0)
		return -1;
	return *endpoints->user_info ? check_url("its userinfo_endpoint", endpoints->user_info, err)
				     : 0;
}
