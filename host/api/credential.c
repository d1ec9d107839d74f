/*
 * credential.c - a sign-in's cookie and proof, and the guard against forged requests.
 * Trusts: nothing in a request. The supervisor alone can tell whether a secret is good.
 */
#include "credential.h"

#include <stdio.h>
#include <strings.h>

#include "reply.h"
#include "text.h"

#define ATTRIBUTES "; Secure; HttpOnly; SameSite=Strict; Path=/"

/* Zero it to begin. HTTP/2 may split cookies over several headers. */
struct cookie {
	struct pair header;
	const char *at; /* "name=value", with no NUL */
	size_t len;
};

static bool next_cookie(const struct request *req, struct cookie *cookie)
{
	const char *at = cookie->at ? cookie->at + cookie->len : "";

	while (!*(at += strspn(at, "; \t"))) {
		if (!pairs_next(&req->headers, &cookie->header))
			return false;
		if (strcasecmp(cookie->header.name, "cookie") == 0)
			at = cookie->header.value;
	}
	cookie->at = at;
	cookie->len = strcspn(at, ";");
	return true;
}

static const char *value_if_ours(const struct cookie *cookie)
{
	const size_t len = strlen(CREDENTIAL_COOKIE "=");

	return strncmp(cookie->at, CREDENTIAL_COOKIE "=", len) == 0 ? cookie->at + len : NULL;
}

/* It ends at a ';' or a NUL. */
static const char *find_cookie(const struct request *req)
{
	for (struct cookie cookie = { 0 }; next_cookie(req, &cookie);)
		if (value_if_ours(&cookie))
			return value_if_ours(&cookie);
	return NULL;
}

bool credential_is_sign_in(const struct request *req)
{
	return !pairs_get(&req->headers, "x-api-key") && pairs_get(&req->headers, CREDENTIAL_PROOF);
}

void credential_copy(const struct request *req, char key[KEY_SIZE])
{
	const char *proof = pairs_text(&req->headers, CREDENTIAL_PROOF);
	const char *cookie = credential_is_sign_in(req) ? find_cookie(req) : NULL;

	if (cookie && strcspn(cookie, ";") == SIGN_IN_HALF_LEN && strlen(proof) == SIGN_IN_HALF_LEN)
		snprintf(key, KEY_SIZE, "%.*s%c%.*s", SIGN_IN_HALF_LEN, cookie, SIGN_IN_JOINT,
			 SIGN_IN_HALF_LEN, proof);
	else
		text_copy(key, KEY_SIZE, pairs_text(&req->headers, "x-api-key"));
}

int credential_refuse_missing(const struct request *req, struct error *err)
{
	const bool has_cookie = find_cookie(req) != NULL;

	if (credential_is_sign_in(req))
		return fail(err, ERR_UNAUTHENTICATED, "the sign-in %s",
			    has_cookie ? "is unknown: its cookie or its proof is malformed"
				       : "has ended: its cookie is missing");
	if (has_cookie && !pairs_get(&req->headers, "x-api-key"))
		return fail(err, ERR_UNAUTHENTICATED,
			    "the sign-in's proof in X-Redoubt-Proof is missing");
	return fail(err, ERR_UNAUTHENTICATED, "the API key in X-API-Key is %s",
		    *pairs_text(&req->headers, "x-api-key") ? "too long" : "missing");
}

void credential_pass_on(const struct request *from, struct request *to)
{
	static const char *const names[] = { "x-api-key", "cookie", CREDENTIAL_PROOF, NULL };

	PAIRS_EACH(header, &from->headers)
		if (text_is_among(header.name, names))
			pairs_add(&to->headers, header.name, header.value);
}

void credential_take_from_query(struct request *req)
{
	struct pairs rest = { 0 };

	PAIRS_EACH(pair, &req->query) {
		const char *header = strcmp(pair.name, "proof") == 0  ? CREDENTIAL_PROOF
				     : strcmp(pair.name, "node") == 0 ? NODE_HEADER
								      : NULL;

		if (!header)
			pairs_add(&rest, pair.name, pair.value);
		else if (!pairs_get(&req->headers, header))
			pairs_add(&req->headers, header, pair.value);
	}
	pairs_free(&req->query);
	req->query = rest;
}

/* Under TLS the certificate vouches for the Host. Without it, a rebound name could be any site's.
 */
bool credential_is_own_origin(const struct request *req, const char *origin)
{
	const char *host = text_after(origin, "https://");

	return req->secure && host && strcasecmp(host, pairs_text(&req->headers, "host")) == 0;
}

int credential_screen(const struct request *req, struct error *err)
{
	/* "none" is the user's own doing, such as a download that is tried again. */
	static const char *const own_sites[] = { "same-origin", "none", NULL };
	const char *origin = pairs_get(&req->headers, "origin");
	const char *site = pairs_get(&req->headers, "sec-fetch-site");

	if (!req->secure)
		return fail(
			err, ERR_FORBIDDEN,
			"a sign-in needs HTTPS: over plain HTTP anyone on the way could take it");
	if (origin && !credential_is_own_origin(req, origin))
		return fail(err, ERR_FORBIDDEN,
			    "a page at the Origin %.100s may not make or use a sign-in", origin);
	if (site && !text_is_among(site, own_sites))
		return fail(
			err, ERR_FORBIDDEN,
			"a page of another origin (Sec-Fetch-Site: %.20s) may not make or use a sign-in",
			site);
	return 0;
}

const char *credential_issue(struct request *req, const char *secret)
{
	AUTO_FREE char *cookie =
		xasprintf(CREDENTIAL_COOKIE "=%.*s" ATTRIBUTES, SIGN_IN_HALF_LEN, secret);

	reply_header(req, "set-cookie", cookie);
	return secret + SIGN_IN_HALF_LEN + 1;
}

void credential_clear(struct request *req)
{
	reply_header(req, "set-cookie", CREDENTIAL_COOKIE "=" ATTRIBUTES "; Max-Age=0");
}

void credential_add_other_cookies(const struct request *req, struct buf *out)
{
	const char *before = "";

	for (struct cookie cookie = { 0 }; next_cookie(req, &cookie);) {
		if (value_if_ours(&cookie))
			continue;
		buf_printf(out, "%s%.*s", before, (int)cookie.len, cookie.at);
		before = "; ";
	}
}
