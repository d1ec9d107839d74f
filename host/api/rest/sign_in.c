/*
 * sign_in.c - requests that begin, describe, change and end a browser's sign-in.
 * Trusts: the supervisor's answers, and nothing in a request.
 */
#include <ctype.h>

#include "credential.h"
#include "handlers.h"
#include "note.h"

static json_t *describe(const struct control_sign_in *sign_in, struct reader teams)
{
	json_t *list = json_array();

	while (teams.left && !teams.bad) {
		json_t *team = json_of_text(reader_text(&teams));

		json_array_append_new(list, json_pack("{so ss}", "team", team, "role",
						      role_name(reader_u8(&teams))));
	}
	return json_pack("{so so ss so ss so}", "name", json_of_text(sign_in->name), "team",
			 json_of_text(sign_in->team_name), "role", role_name(sign_in->role),
			 "expiresAt", json_of_time(sign_in->expires_ms), "method",
			 sign_in->by_provider ? "provider" : "key", "teams", list);
}

int sign_in_reply(struct request *req, const struct answer *answer, UNUSED struct error *err)
{
	struct reader tail = buf_reader(&answer->tail);
	const char *secret = reader_text(&tail);
	json_t *out = describe(&answer->reply.sign_in, tail);

	if (*secret)
		json_set_text(out, "proof", credential_issue(req, secret));
	return reply_json(req, *secret ? 201 : 200, out);
}

/* A key that is pasted often brings white space with it. */
static char *trimmed(const char *text)
{
	size_t len;

	while (isspace((unsigned char)*text))
		text++;
	for (len = strlen(text); len && isspace((unsigned char)text[len - 1]);)
		len--;
	return xmemdup(text, len);
}

int sign_in_by_key(struct request *req, struct error *err)
{
	struct control_request message = request_message(req, OP_SIGN_IN);
	struct fields f = { err, false };
	AUTO_FREE char *key = trimmed(field_text(&f, req->json, "key"));
	AUTO_BUF struct buf tail = { 0 };

	field_only(&f, req->json, (const char *const[]){ "key", NULL });
	field_require(&f, req->json, "key");
	if (f.bad)
		return -1;
	if (!*key || !TEXT_COPY(message.key, key))
		return fail(err, ERR_UNAUTHENTICATED, "the API key is %s",
			    *key ? "too long" : "empty");
	buf_text(&tail, note_address(req).text);
	return request_ask(req, &message, &tail, sign_in_reply);
}

int sign_in_get(struct request *req, UNUSED struct error *err)
{
	return request_ask_plain(req, OP_SIGN_IN_GET, sign_in_reply);
}

int sign_in_switch(struct request *req, struct error *err)
{
	struct control_request message = request_message(req, OP_SIGN_IN_SWITCH);
	struct fields f = { err, false };

	field_only(&f, req->json, (const char *const[]){ "team", NULL });
	field_require(&f, req->json, "team");
	FIELD_COPY(&f, req->json, "team", message.team.name);
	return f.bad ? -1 : request_ask(req, &message, NULL, sign_in_reply);
}

static int on_ended(struct request *req, const struct answer *answer, struct error *err)
{
	credential_clear(req);
	return reply_no_content(req, answer, err);
}

int sign_in_end(struct request *req, UNUSED struct error *err)
{
	return request_ask_plain(req, OP_SIGN_OUT, on_ended);
}
