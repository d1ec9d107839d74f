/*
 * sandbox.c - creates, finds and kills sandboxes, and addresses requests to them.
 * Runs in: redoubt.
 */
#include "sandbox.h"

#include <string.h>

#include "progress.h"
#include "text.h"

#define ENVD_PORT 49983

char *sandbox_target(const char *id, const char *suffix)
{
	AUTO_FREE char *escaped = url_escape(id);

	return xasprintf("/sandboxes/%s%s", escaped, suffix);
}

bool sandbox_is_id(const char *text)
{
	return *text && !text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789")];
}

static int describe(const json_t *reply, struct sandbox *sandbox, struct error *err)
{
	char *id = sandbox->id;

	*sandbox = (struct sandbox){ 0 };
	if (!TEXT_COPY(sandbox->id, member_text(reply, "sandboxID")) || !sandbox_is_id(id) ||
	    !TEXT_COPY(sandbox->token, member_text(reply, "envdAccessToken")))
		return fail(err, ERR_INVALID, "the server's reply does not describe a sandbox");
	if (!sandbox->token[0])
		return fail(err, ERR_FORBIDDEN, "this key is read-only: it cannot enter sandbox %s",
			    id);
	return 0;
}

int sandbox_create(struct client *client, const json_t *request, struct sandbox *sandbox,
		   struct error *err)
{
	AUTO_PROGRESS bool shown = progress_offer("starting a sandbox", 0, PROGRESS_ITEMS);
	AUTO_JSON json_t *reply = NULL;

	if (client_call(client, "POST", "/v2/sandboxes", request, &reply, err) < 0)
		return -1;
	return describe(reply, sandbox, err);
}

int sandbox_open(struct client *client, const char *id, struct sandbox *sandbox, struct error *err)
{
	AUTO_FREE char *target = sandbox_target(id, "");
	AUTO_JSON json_t *reply = NULL;

	if (client_call(client, "GET", target, NULL, &reply, err) < 0)
		return -1;
	return describe(reply, sandbox, err);
}

int sandbox_renew(struct client *client, const char *id, struct error *err)
{
	AUTO_FREE char *target = sandbox_target(id, "/connect");
	AUTO_JSON json_t *request = json_pack("{si}", "timeout", 300);

	return client_call(client, "POST", target, request, NULL, err);
}

int sandbox_kill(struct client *client, const char *id, struct error *err)
{
	AUTO_FREE char *target = sandbox_target(id, "");

	return client_call(client, "DELETE", target, NULL, NULL, err);
}

struct http *sandbox_begin(struct client *client, const struct sandbox *sandbox, const char *method,
			   const char *target)
{
	struct http *http = client->sandboxes;

	http_begin(http, method, target);
	http_header(http, "E2b-Sandbox-Id", "%s", sandbox->id);
	http_header(http, "E2b-Sandbox-Port", "%d", ENVD_PORT);
	http_header(http, "X-Access-Token", "%s", sandbox->token);
	if (sandbox->user) {
		AUTO_FREE char *login = xasprintf("%s:", sandbox->user);
		AUTO_FREE char *encoded = text_to_base64(login, strlen(login));

		http_header(http, "Authorization", "Basic %s", encoded);
	}
	return http;
}

int sandbox_call(struct client *client, const struct sandbox *sandbox, const char *target,
		 const json_t *request, json_t **reply, struct error *err)
{
	struct http *http = sandbox_begin(client, sandbox, "POST", target);

	if (client_send_json(http, request, err) < 0)
		return -1;
	return client_read_json(http, reply, err);
}
