/*
 * source.c - a registry's routes, its two ways to log in, and its refusals.
 * Runs in: fetcher. Trusts: no reply.
 */
#include "source.h"

#include <poll.h>
#include <string.h>

#include "challenge.h"
#include "link.h"
#include "manifest.h"

#define TOKEN_REPLY_MAX (64 * KIB)
#define FRUITLESS_TRIES_MAX 3 /* in a row */
#define TRIES_MAX 32
#define RETRY_MS 500 /* times the fruitless tries so far */

static const struct web_advice advice = {
	.other_host = "an administrator must allow with `redoubt registry add --host`",
	.untrusted = "`redoubt registry add --ca` names a CA",
	.no_tls = "a registry with none needs --plain-http",
};

void source_open(struct source *source, const struct registry_source *from, const char *repository)
{
	*source = (struct source){
		.web = { .entry = &from->entry, .advice = &advice },
		.repository =
			xasprintf("%s%s%s", from->prefix, *from->prefix ? "/" : "", repository),
	};
}

void source_close(struct source *source)
{
	web_close(&source->web);
	free(source->repository);
	free(source->token);
}

static int fail_as_refused(const struct source *source, const struct web_reply *reply,
			   struct error *err)
{
	AUTO_JSON json_t *body = document_parse(&reply->refusal);
	const char *message =
		document_text(json_array_get(json_object_get(body, "errors"), 0), "message");
	AUTO_FREE char *said =
		xasprintf("HTTP %ld%s%.80s", reply->status, *message ? ", " : "", message);

	if (reply->status == 404)
		return fail(err, ERR_NOT_FOUND, "not found (%s); check its name and tag", said);
	if (reply->status == 429)
		return fail(err, ERR_EXHAUSTED,
			    "too many requests (%s); wait, log in, or use a mirror", said);
	if (reply->is_elsewhere || (reply->status != 401 && reply->status != 403))
		return fail(err, ERR_UNAVAILABLE, "it answered %s", said);
	if (*source->web.entry->user)
		return fail(err, ERR_FORBIDDEN,
			    "the login was refused (%s); check the password, and the image's name",
			    said);
	return fail(err, ERR_FORBIDDEN,
		    "it needs a login (%s); give one, or check the image's name", said);
}

static void add_parameter(struct buf *url, const char *name, const char *value)
{
	char *escaped = curl_easy_escape(NULL, value, 0);

	if (escaped && *escaped)
		buf_printf(url, "%c%s=%s", memchr(url->data, '?', url->len) ? '&' : '?', name,
			   escaped);
	curl_free(escaped);
}

static int keep_token(struct source *source, const struct buf *text, struct error *err)
{
	AUTO_JSON json_t *body = document_parse(text);
	const char *token =
		document_text(body, *document_text(body, "token") ? "token" : "access_token");

	if (!web_is_token(token))
		return fail(err, ERR_UNAVAILABLE, "the reply holds no token that fits in a header");
	free(source->token);
	source->token = xstrdup(token);
	return 0;
}

/* The scope is ours, and not the challenge's: a token must be good for this pull and no more. */
static int get_token(struct source *source, const struct challenge *challenge,
		     struct web_reply *reply, struct error *err)
{
	AUTO_FREE char *scope = xasprintf("repository:%s:pull", source->repository);
	AUTO_BUF struct buf url = { 0 }, text = { 0 };
	struct collector collector = web_collector(&text, TOKEN_REPLY_MAX);
	struct web_request request = { .accept = "application/json",
				       .logs_in = *source->web.entry->user,
				       .sink = &collector.sink };

	if (!*challenge->realm)
		return fail(err, ERR_UNAVAILABLE, "it does not say where");
	buf_printf(&url, "%s", challenge->realm);
	add_parameter(&url, "service", challenge->service);
	add_parameter(&url, "scope", scope);
	buf_u8(&url, '\0');
	request.url = (const char *)url.data;
	if (web_ask(&source->web, &request, reply, err) < 0)
		return -1;
	if (!web_is_success(reply->status))
		return fail_as_refused(source, reply, err);
	return keep_token(source, &text, err);
}

static int log_in(struct source *source, struct web_reply *reply, struct error *err)
{
	const struct challenge challenge = challenge_choose((const char *)reply->challenges.data);

	source->logs_in = challenge.scheme == CHALLENGE_BASIC && *source->web.entry->user;
	if (challenge.scheme == CHALLENGE_BEARER)
		return get_token(source, &challenge, reply, err) < 0 ? fail_wrap(err, "get a token")
								     : 0;
	if (challenge.scheme == CHALLENGE_NONE)
		return fail(err, ERR_UNSUPPORTED,
			    "it asks for a login that is neither Basic nor Bearer");
	free(source->token);
	source->token = NULL;
	return source->logs_in ? 0 : fail_as_refused(source, reply, err);
}

/* A token may run out at any request. */
static int try_once(struct source *source, struct web_request request, struct web_reply *reply,
		    struct error *err)
{
	for (bool is_fresh = false;; is_fresh = true) {
		request.logs_in = source->logs_in;
		request.token = source->token;
		if (web_ask(&source->web, &request, reply, err) < 0)
			return -1;
		if (web_is_success(reply->status))
			return 0;
		if (reply->status != 401 || reply->is_elsewhere || is_fresh)
			return fail_as_refused(source, reply, err);
		if (log_in(source, reply, err) < 0)
			return -1;
	}
}

/* With `whole`, each try starts over in it: a tag may have moved in between. */
static int get(struct source *source, const char *route, const char *name, struct sink *sink,
	       struct buf *whole, struct error *err)
{
	const struct registry_entry *entry = source->web.entry;
	AUTO_FREE char *url =
		xasprintf("%s://%s/v2/%s/%s/%s", entry->plain_http ? "http" : "https",
			  registry_entry_server(entry), source->repository, route, name);
	const struct web_request request = { url,
					     strcmp(route, "blobs") == 0 ? "*/*" : MANIFEST_TYPES,
					     .sink = sink };
	AUTO_REPLY struct web_reply reply = { 0 };

	for (int tries = 1, fruitless = 0;; tries++) {
		const uint64_t before = whole ? 0 : sink->taken;
		bool has_advanced;

		if (whole) {
			buf_free(whole);
			sink->taken = 0;
		}
		if (try_once(source, request, &reply, err) == 0 ||
		    (reply.is_broken && sink->size && sink->taken == sink->size))
			return 0;
		has_advanced = !whole && sink->taken > before;
		fruitless = has_advanced ? 0 : fruitless + 1;
		if (fruitless == FRUITLESS_TRIES_MAX || tries == TRIES_MAX ||
		    !(reply.is_broken || reply.status >= 500 ||
		      (has_advanced && err->kind == ERR_DEADLINE)))
			return -1;
		link_log("Trying %s again: %s", entry->host, err->text);
		poll(NULL, 0, fruitless * RETRY_MS);
	}
}

int source_manifest(struct source *source, const char *name, size_t max, struct buf *out,
		    struct error *err)
{
	struct collector collector = web_collector(out, max);

	return get(source, "manifests", name, &collector.sink, out, err);
}

int source_small_blob(struct source *source, const char *digest, size_t max, struct buf *out,
		      struct error *err)
{
	struct collector collector = web_collector(out, max);

	return get(source, "blobs", digest, &collector.sink, out, err);
}

int source_blob(struct source *source, const char *digest, struct sink *sink, struct error *err)
{
	return get(source, "blobs", digest, sink, NULL, err);
}
