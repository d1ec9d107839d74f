/*
 * keys.c - requests about API keys. A key's secret is in the reply that makes it, and in no other.
 * Trusts: the supervisor's answers, and nothing in a request.
 */
#include <string.h>

#include "handlers.h"
#include "lib/clock.h"

static json_t *describe(const struct control_reply *reply, UNUSED struct reader tail)
{
	const struct control_key *key = &reply->key;

	return json_pack("{ss so ss so ss so so}", "keyID", key->id, "name",
			 json_of_text(key->name), "teamID", key->team_id, "teamName",
			 json_of_text(key->team_name), "role", role_name(key->role), "createdAt",
			 json_of_time(key->created_ms), "expiresAt",
			 key->expires_ms ? json_of_time(key->expires_ms) : json_null());
}

static int on_caller(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	return reply_json(req, 200, describe(&answer->reply, buf_reader(&answer->tail)));
}

int keys_whoami(struct request *req, UNUSED struct error *err)
{
	return request_ask_plain(req, OP_WHOAMI, on_caller);
}

static int on_all(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	return reply_items(req, answer, describe);
}

int keys_list(struct request *req, UNUSED struct error *err)
{
	return request_ask_plain(req, OP_KEY_LIST, on_all);
}

enum role keys_read_role(struct fields *f, json_t *body)
{
	const char *name = field_text(f, body, "role");

	if (!field_get(body, "role"))
		return ROLE_MEMBER;
	for (enum role role = ROLE_READ_ONLY; role <= ROLE_ADMINISTRATOR; role++)
		if (strcmp(name, role_name(role)) == 0)
			return role;
	field_fault(f, "role must be administrator, member or read-only");
	return ROLE_NONE;
}

/* 0 is refused: it could mean either "at once" or "never". */
static uint64_t read_expiry_ms(struct fields *f, json_t *body)
{
	uint64_t seconds = field_number(f, body, "expiresInSeconds", UINT32_MAX, 0);

	if (!seconds && field_get(body, "expiresInSeconds"))
		field_fault(f, "expiresInSeconds must not be 0; leave it out for a lasting key");
	return seconds ? clock_wall_ms() + seconds * 1000 : 0;
}

static int on_created(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	struct reader tail = buf_reader(&answer->tail);
	json_t *out = describe(&answer->reply, tail);

	json_set_text(out, "key", reader_text(&tail));
	return reply_json(req, 201, out);
}

int keys_create(struct request *req, struct error *err)
{
	static const char *const names[] = { "name", "team", "role", "expiresInSeconds", NULL };
	struct control_request message = request_message(req, OP_KEY_CREATE);
	struct fields f = { err, false };

	field_only(&f, req->json, names);
	field_require(&f, req->json, "name");
	FIELD_COPY(&f, req->json, "name", message.new_key.name);
	FIELD_COPY(&f, req->json, "team", message.new_key.team);
	/* A script's unset variable must not yield a key to the administrator's own team. */
	if (field_get(req->json, "team") && !*message.new_key.team)
		field_fault(&f, "team is empty; leave it out for the caller's own");
	message.new_key.role = keys_read_role(&f, req->json);
	message.new_key.expires_ms = read_expiry_ms(&f, req->json);
	return f.bad ? -1 : request_ask(req, &message, NULL, on_created);
}

int keys_revoke(struct request *req, struct error *err)
{
	struct control_request message = request_message(req, OP_KEY_REVOKE);

	/* Not quoted: what is too long for an id may be the secret itself. */
	if (!TEXT_COPY(message.revoke.id, req->params[0]))
		return fail(err, ERR_NOT_FOUND, "there is no such key: name it by its keyID");
	return request_ask(req, &message, NULL, reply_no_content);
}
