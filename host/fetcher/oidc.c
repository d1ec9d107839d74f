/*
 * oidc.c - discovery, and the back channel of the authorization code flow.
 * Runs in: fetcher. Trusts: no reply. No error quotes a code, a token or the client's secret.
 */
#include "oidc.h"

#include <string.h>

#include "document.h"
#include "id_token.h"
#include "lib/clock.h"
#include "lib/control_protocol.h"
#include "trust.h"
#include "web.h"

#define DISCOVERY_PATH "/.well-known/openid-configuration"
#define REPLY_MAX MIB
#define SILENCE_S 15

static const struct web_advice advice = {
	.other_host = "is another host",
	.untrusted = "its CA must be given with the provider's settings",
	.no_tls = "a provider must speak HTTPS",
};

/* To `web`, each request is to a registry of its URL's host alone, so no redirect leaves that. */
struct channel {
	struct web web;
	struct registry_entry server;
	char authority[AUTHORITY_SIZE];
};

static void channel_close(struct channel *channel)
{
	web_close(&channel->web);
}

#define AUTO_CHANNEL __attribute__((cleanup(channel_close)))

static int channel_open(struct channel *channel, const char *ca, struct error *err)
{
	channel->server = (struct registry_entry){ channel->authority, .timeout_s = SILENCE_S };
	channel->web = (struct web){ .entry = &channel->server, .advice = &advice };
	channel->web.trust = *ca ? trust_only(ca, err) : trust_new("", err);
	return channel->web.trust ? 0 : -1;
}

static int fail_as_refused(const struct web_reply *reply, struct error *err)
{
	AUTO_JSON json_t *body = document_parse(&reply->refusal);
	const char *code = document_text(body, "error");
	const char *description = document_text(body, "error_description");
	const bool is_verdict = reply->status / 100 == 4 && *code;

	return fail(err, is_verdict ? ERR_UNAUTHENTICATED : ERR_UNAVAILABLE,
		    "it answered HTTP %ld%s%.40s%s%.130s", reply->status, *code ? ", " : "", code,
		    *description ? ": " : "", description);
}

/* Gives an object. The URL has been checked. */
static json_t *fetch(struct channel *channel, struct web_request request, struct error *err)
{
	AUTO_BUF struct buf text = { 0 };
	struct collector collector = web_collector(&text, REPLY_MAX);
	AUTO_REPLY struct web_reply reply = { 0 };
	AUTO_JSON json_t *document = NULL;

	provider_entry_authority(request.url, channel->authority);
	request.accept = "application/json";
	request.sink = &collector.sink;
	if (web_ask(&channel->web, &request, &reply, err) < 0) {
		err->kind = ERR_UNAVAILABLE;
		return NULL;
	}
	document = document_parse(&text);
	if (!web_is_success(reply.status))
		fail_as_refused(&reply, err);
	else if (!json_is_object(document))
		error_set(err, ERR_UNAVAILABLE, "its answer is not a JSON object");
	else
		return json_incref(document);
	return NULL;
}

/* A list that is left out stands for the standard's default, which is good enough for us. */
static bool supports(const json_t *document, const char *list, const char *value)
{
	return !json_object_get(document, list) ||
	       document_has(json_object_get(document, list), value);
}

static int check_abilities(const json_t *document, const struct provider_entry *entry,
			   struct error *err)
{
	static const char methods[] = "token_endpoint_auth_methods_supported";
	const char *issuer = document_text(document, "issuer");

	if (strcmp(issuer, entry->issuer) != 0)
		return fail(err, ERR_INVALID,
			    "it calls itself \"%.150s\", and issuer must be exactly that", issuer);
	if (!supports(document, "response_types_supported", "code"))
		return fail(err, ERR_INVALID, "it has no authorization code flow");
	if (!supports(document, "code_challenge_methods_supported", "S256"))
		return fail(err, ERR_INVALID, "it has no PKCE with S256");
	if (*entry->client_secret && !supports(document, methods, "client_secret_basic") &&
	    !supports(document, methods, "client_secret_post"))
		return fail(err, ERR_INVALID, "it takes no client secret");
	return 0;
}

static int describe(const json_t *document, struct buf *answer, struct error *err)
{
	struct provider_endpoints endpoints = {
		.authorization = document_text(document, "authorization_endpoint"),
		.token = document_text(document, "token_endpoint"),
		.keys = document_text(document, "jwks_uri"),
		.user_info = document_text(document, "userinfo_endpoint"),
		.takes_secret_in_body = !supports(document, "token_endpoint_auth_methods_supported",
						  "client_secret_basic"),
		.names_itself = json_is_true(json_object_get(
			document, "authorization_response_iss_parameter_supported")),
	};
	struct reader r;

	provider_entry_encode_endpoints(&endpoints, answer);
	r = buf_reader(answer);
	return provider_entry_read_endpoints(&r, &endpoints, err);
}

int oidc_discover(const struct provider_entry *entry, struct buf *answer, struct error *err)
{
	const size_t len = strlen(entry->issuer);
	AUTO_FREE char *url = xasprintf("%.*s" DISCOVERY_PATH,
					(int)len - (entry->issuer[len - 1] == '/'), entry->issuer);
	AUTO_CHANNEL struct channel channel = { 0 };
	AUTO_JSON json_t *document = NULL;

	if (strlen(url) > PROVIDER_URL_MAX)
		return fail(err, ERR_INVALID, "issuer is too long");
	if (channel_open(&channel, entry->ca, err) < 0)
		return -1;
	document = fetch(&channel, (struct web_request){ .url = url }, err);
	if (!document || check_abilities(document, entry, err) < 0)
		return -1;
	return describe(document, answer, err);
}

static char *escaped(const char *text)
{
	char *theirs = curl_easy_escape(NULL, text, 0), *ours = xstrdup(theirs ? theirs : "");

	curl_free(theirs);
	return ours;
}

static void add_field(struct buf *form, const char *name, const char *value)
{
	AUTO_FREE char *text = escaped(value);

	buf_printf(form, "%s%s=%s", form->len ? "&" : "", name, text);
}

/* OAuth has both parts of a Basic login escaped first: RFC 6749, 2.3.1. */
static json_t *fetch_tokens(struct channel *channel, const struct provider_entry *entry,
			    const struct provider_endpoints *endpoints,
			    const struct oidc_attempt *attempt, struct error *err)
{
	AUTO_FREE char *user = escaped(entry->client_id), *password = escaped(entry->client_secret);
	struct web_request request = { .url = endpoints->token,
				       .logs_in = *password && !endpoints->takes_secret_in_body };
	AUTO_BUF struct buf form = { 0 };
	json_t *tokens;

	add_field(&form, "grant_type", "authorization_code");
	add_field(&form, "code", attempt->code);
	add_field(&form, "redirect_uri", attempt->redirect);
	add_field(&form, "code_verifier", attempt->verifier);
	if (!request.logs_in)
		add_field(&form, "client_id", entry->client_id);
	if (!request.logs_in && *password)
		add_field(&form, "client_secret", entry->client_secret);
	buf_u8(&form, '\0');
	request.form = (const char *)form.data;
	channel->server.user = user;
	channel->server.password = password;
	tokens = fetch(channel, request, err);
	channel->server.user = channel->server.password = NULL;
	return tokens;
}

static const char *name_of(const json_t *claims)
{
	static const char *const names[] = { "preferred_username", "upn", "email", "name" };

	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		if (*document_text(claims, names[i]))
			return document_text(claims, names[i]);
	return document_text(claims, "sub");
}

/* Entra ID then names a server that has them, which takes a token that we do not ask for. */
static int check_not_left_out(const json_t *claims, const char *claim, struct error *err)
{
	if (!json_object_get(json_object_get(claims, "_claim_names"), claim))
		return 0;
	return fail(
		err, ERR_FORBIDDEN,
		"%.60s is in too many groups for the provider to list: have it send only those that are assigned to this application",
		name_of(claims));
}

static int add_user_info(struct channel *channel, const char *url, const char *token,
			 json_t *claims, struct error *err)
{
	AUTO_JSON json_t *info = NULL;

	if (!web_is_token(token))
		return fail(err, ERR_UNAVAILABLE, "there is no access token that fits in a header");
	info = fetch(channel, (struct web_request){ .url = url, .token = token }, err);
	if (!info)
		return -1;
	if (strcmp(document_text(info, "sub"), document_text(claims, "sub")) != 0)
		return fail(err, ERR_UNAUTHENTICATED, "it describes another user");
	json_object_update_missing(claims, info);
	return 0;
}

static void describe_user(const struct provider_entry *entry, const json_t *claims,
			  struct buf *answer)
{
	const json_t *groups = json_object_get(claims, entry->groups_claim);
	const char *name = name_of(claims);
	AUTO_FREE char *short_name = xmemdup(name, strnlen(name, NAME_SIZE - 1));

	buf_text(answer, document_text(claims, "sub"));
	buf_text(answer, short_name);
	buf_u8(answer, groups != NULL);
	for (uint32_t i = 0; i < entry->mapping_count; i++)
		buf_u8(answer, document_has(groups, entry->mappings[i].group));
}

int oidc_redeem(const struct provider_entry *entry, const struct provider_endpoints *endpoints,
		const struct oidc_attempt *attempt, struct buf *answer, struct error *err)
{
	AUTO_CHANNEL struct channel channel = { 0 };
	AUTO_JSON json_t *tokens = NULL, *key_set = NULL, *claims = NULL;
	struct id_token_terms terms = { entry->issuer, entry->client_id, .nonce = attempt->nonce };

	if (channel_open(&channel, entry->ca, err) < 0)
		return -1;
	tokens = fetch_tokens(&channel, entry, endpoints, attempt, err);
	if (!tokens)
		return fail_wrap(err, "redeem the code at the provider");
	if (!*document_text(tokens, "id_token"))
		return fail(err, ERR_UNAUTHENTICATED, "the provider gave no ID token");
	/* Each time anew, so that a key that is withdrawn is not trusted for a moment longer. */
	terms.key_set = key_set =
		fetch(&channel, (struct web_request){ .url = endpoints->keys }, err);
	if (!key_set)
		return fail_wrap(err, "get the provider's keys");
	terms.now_s = clock_wall_ms() / 1000;
	claims = id_token_check(document_text(tokens, "id_token"), &terms, err);
	if (!claims || check_not_left_out(claims, entry->groups_claim, err) < 0)
		return -1;
	if (!json_object_get(claims, entry->groups_claim) && *endpoints->user_info &&
	    add_user_info(&channel, endpoints->user_info, document_text(tokens, "access_token"),
			  claims, err) < 0)
		return fail_wrap(err, "the ID token has no claim \"%.40s\", and at userinfo",
				 entry->groups_claim);
	describe_user(entry, claims, answer);
	return 0;
}
