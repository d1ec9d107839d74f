/*
 * provider.c - an administrator's requests about the site's OpenID Connect provider.
 * Trusts: the supervisor's answers, and nothing in a request.
 */
#include <openssl/crypto.h>

#include "bytes.h"
#include "handlers.h"
#include "lib/provider_entry.h"

#define SCOPES_MAX 32

static json_t *describe_scopes(const char *scopes)
{
	AUTO_FREE char *copy = xstrdup(scopes);
	json_t *list = json_array();

	for (char *rest = copy; rest;)
		json_array_append_new(list, json_of_text(strsep(&rest, " ")));
	return list;
}

static json_t *describe_mappings(const struct provider_entry *entry)
{
	json_t *list = json_array();

	for (uint32_t i = 0; i < entry->mapping_count; i++) {
		const struct provider_mapping *mapping = &entry->mappings[i];

		json_array_append_new(list,
				      json_pack("{so so ss}", "group", json_of_text(mapping->group),
						"team", json_of_text(mapping->team), "role",
						role_name(mapping->role)));
	}
	return list;
}

static int on_settings(struct request *req, const struct answer *answer, struct error *err)
{
	struct reader tail = buf_reader(&answer->tail);
	struct provider_entry entry;
	json_t *out;

	if (provider_entry_read(&tail, &entry, err) < 0)
		return -1;
	out = json_pack("{so so so sb so so so so}", "label", json_of_text(entry.label), "issuer",
			json_of_text(entry.issuer), "clientID", json_of_text(entry.client_id),
			"hasClientSecret", answer->reply.has_secret, "scopes",
			describe_scopes(entry.scopes), "groupsClaim",
			json_of_text(entry.groups_claim), "lifetimeSeconds",
			json_of_number(entry.lifetime_s), "mappings", describe_mappings(&entry));
	json_set_text(out, "ca", entry.ca);
	return reply_json(req, 200, out);
}

int provider_get(struct request *req, UNUSED struct error *err)
{
	return request_ask_plain(req, OP_PROVIDER_GET, on_settings);
}

static const char *read_scopes(struct fields *f, json_t *body, struct buf *joined)
{
	const json_t *scopes = field_texts(f, body, "scopes", SCOPES_MAX);

	if (!scopes)
		return PROVIDER_SCOPES_DEFAULT;
	for (size_t i = 0; i < json_array_size(scopes); i++) {
		const char *scope = json_string_value(json_array_get(scopes, i));

		if (strchr(scope, ' '))
			field_fault(f, "a scope is one word, with no space");
		buf_printf(joined, "%s%s", i ? " " : "", scope);
	}
	return bytes_as_text(joined);
}

static void read_mappings(struct fields *f, json_t *body, struct provider_entry *entry)
{
	static const char *const names[] = { "group", "team", "role", NULL };
	const json_t *list = field_get(body, "mappings");

	if (!json_is_array(list) || json_array_size(list) > PROVIDER_MAPPINGS_MAX)
		field_fault(f, "mappings must be a list of at most %d", PROVIDER_MAPPINGS_MAX);
	for (size_t i = 0; i < json_array_size(list) && !f->bad; i++) {
		json_t *item = json_array_get(list, i);

		if (!json_is_object(item)) {
			field_fault(f, "a mapping is an object with a group, a team and a role");
			return;
		}
		field_only(f, item, names);
		for (const char *const *name = names; *name; name++)
			field_require(f, item, *name);
		entry->mappings[entry->mapping_count++] =
			(struct provider_mapping){ field_text(f, item, "group"),
						   field_text(f, item, "team"),
						   (uint8_t)keys_read_role(f, item) };
	}
}

static void read_entry(struct fields *f, json_t *body, struct provider_entry *entry,
		       struct buf *scopes)
{
	static const char *const names[] = { "label",	 "issuer", "clientID",	  "clientSecret",
					     "ca",	 "scopes", "groupsClaim", "lifetimeSeconds",
					     "mappings", NULL };

	field_only(f, body, names);
	entry->label = field_text(f, body, "label");
	entry->issuer = field_text(f, body, "issuer");
	entry->client_id = field_text(f, body, "clientID");
	entry->client_secret = field_text(f, body, "clientSecret");
	entry->ca = field_text(f, body, "ca");
	entry->scopes = read_scopes(f, body, scopes);
	entry->groups_claim = field_get(body, "groupsClaim") ? field_text(f, body, "groupsClaim")
							     : PROVIDER_GROUPS_CLAIM_DEFAULT;
	entry->lifetime_s =
		(uint32_t)field_number(f, body, "lifetimeSeconds", UINT32_MAX, SIGN_IN_LIFETIME_S);
	read_mappings(f, body, entry);
}

int provider_set(struct request *req, struct error *err)
{
	struct control_request message = request_message(req, OP_PROVIDER_SET);
	AUTO_BUF struct buf tail = { 0 }, scopes = { 0 };
	struct provider_entry entry = { 0 };
	struct fields f = { err, false };
	struct reader encoded;
	int result = -1;

	read_entry(&f, req->json, &entry, &scopes);
	if (f.bad)
		return -1;
	message.provider.keeps_secret = !field_get(req->json, "clientSecret");
	provider_entry_encode(&entry, &tail);
	encoded = buf_reader(&tail);
	if (provider_entry_read(&encoded, &entry, err) == 0)
		result = request_ask(req, &message, &tail, on_settings);
	OPENSSL_cleanse(tail.data, tail.len);
	return result;
}

int provider_remove(struct request *req, UNUSED struct error *err)
{
	return request_ask_plain(req, OP_PROVIDER_REMOVE, reply_no_content);
}
