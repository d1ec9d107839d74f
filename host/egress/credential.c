/*
 * credential.c - puts secrets into headers. In a header that a secret is bound to, the guest may
 * choose the form, but can keep no credential of its own: with one, it could make an allowed
 * service store data in an outsider's account.
 */
#include "credential.h"

#include <openssl/evp.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "api/bytes.h"
#include "http.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_"
#define PUNCTUATION " ,;:\"="
#define WORD_MAX 20 /* a scheme or a label */
#define BASIC "Basic "
#define BASIC_USER "x-access-token" /* for a secret that is only a token */
#define BASIC_FILLER "x-oauth-basic" /* the longest password that goes with a token as the user */
#define MASKED_MIN 6
#define ADDED_MAX (256 * KIB)

/* One header of one request. */
struct place {
	const struct guest *guest;
	const char *host, *header;
	struct credentials *credentials;
};

static bool is_bound(const struct secret *secret, const char *host, const char *header)
{
	return secret && policy_binds(team_ceiling(), &secret->about, host, header);
}

/* The guest's first secret that may go there; with `only`, that one or none. */
static const struct secret *find_granted(const struct place *place, const struct secret *only)
{
	const struct policy *request = place->guest->request;

	for (uint32_t i = 0; i < request->grant_count; i++) {
		const struct secret *secret =
			team_secret(request->grants[i], strlen(request->grants[i]));

		if ((!only || secret == only) && is_bound(secret, place->host, place->header))
			return secret;
	}
	return NULL;
}

bool credential_applies(const struct guest *guest, const char *host)
{
	return policy_header_host(guest->request, host) ||
	       find_granted(&(struct place){ .guest = guest, .host = host }, NULL);
}

static void note(struct credentials *credentials, const char *name, const char *form)
{
	size_t len = strlen(credentials->names);

	if (*name && !pairs_get(&credentials->added, name))
		snprintf(credentials->names + len, sizeof(credentials->names) - len, "%s%s",
			 len ? "," : "", name);
	pairs_add(&credentials->added, name, form);
}

static bool is_overfull(const struct place *place)
{
	return place->credentials->added.text.len > ADDED_MAX;
}

static void add_secret(const struct place *place, const struct secret *secret, struct buf *out)
{
	if (is_overfull(place))
		return;
	note(place->credentials, secret->about.name, secret->value);
	bytes_add_text(out, secret->value);
}

static const struct secret *next_granted(const struct place *place, const char *text,
					 const char **at, size_t *len)
{
	while ((*at = policy_find_placeholder(text, len))) {
		const struct secret *secret = team_secret(*at, *len);

		if (secret && find_granted(place, secret))
			return secret;
		text = *at + *len;
	}
	return NULL;
}

static bool has_granted(const struct place *place, const char *text)
{
	const char *at;
	size_t len;

	return next_granted(place, text, &at, &len);
}

static void swap_granted(const struct place *place, const char *text, struct buf *out)
{
	const char *at;
	size_t len;

	for (const struct secret *secret; (secret = next_granted(place, text, &at, &len));) {
		buf_add(out, text, (size_t)(at - text));
		add_secret(place, secret, out);
		text = at + len;
	}
	bytes_add_text(out, text);
}

/* Whether the text is only placeholders, punctuation and labels such as `token=`. */
static bool is_only_a_frame(const char *text)
{
	while (*(text += strspn(text, PUNCTUATION))) {
		size_t len = strspn(text, LETTERS);

		if (len ? len > WORD_MAX || text[len] != '='
			: policy_find_placeholder(text, &len) != text)
			return false;
		text += len;
	}
	return true;
}

/* The length of a word such as "Bearer ", or 0. */
static size_t scheme_length(const char *value)
{
	size_t len = strspn(value, LETTERS);

	return len && len <= WORD_MAX && value[len] == ' ' ? len + 1 : 0;
}

static char *decode_base64(const char *text)
{
	size_t len = strlen(text);
	char *plain = xcalloc(len + 1, 1);

	if (EVP_DecodeBlock((uint8_t *)plain, (const uint8_t *)text, (int)len) < 0)
		*plain = '\0';
	return plain;
}

/* Some services take a token as the user, and ignore the password. */
static bool is_user_name(const struct place *place, const char *user)
{
	return strlen(user) <= WORD_MAX || strchr(user, '@') ||
	       (has_granted(place, user) && is_only_a_frame(user));
}

/* The guest may choose a user's name, but nothing that is long enough to be a token. */
static bool is_basic_frame(const struct place *place, const char *pair)
{
	AUTO_FREE char *user = xmemdup(pair, strcspn(pair, ":"));
	const char *password = pair + strlen(user) + (pair[strlen(user)] == ':');

	if (has_granted(place, password))
		return is_only_a_frame(password) && is_user_name(place, user);
	return has_granted(place, user) && is_only_a_frame(user) &&
	       strlen(password) <= strlen(BASIC_FILLER);
}

static void swap_basic(const struct place *place, const struct secret *fallback,
		       const char *encoded, struct buf *out)
{
	AUTO_FREE char *plain = decode_base64(encoded);
	AUTO_BUF struct buf pair = { 0 };
	char *result;

	if (is_basic_frame(place, plain)) {
		swap_granted(place, plain, &pair);
	} else {
		bytes_add_text(&pair, strchr(fallback->value, ':') ? "" : BASIC_USER ":");
		add_secret(place, fallback, &pair);
	}
	result = buf_reserve(out, 2 * pair.len + 8);
	out->len += (size_t)EVP_EncodeBlock((uint8_t *)result, pair.data, (int)pair.len);
	note(place->credentials, "", result);
}

/* Any other cookie could be a session of the guest's own. */
static void swap_cookies(const struct place *place, const char *value, struct buf *out)
{
	AUTO_FREE char *copy = xstrdup(value);

	for (char *rest = copy, *cookie; (cookie = strsep(&rest, ";"));) {
		const char *content = strchr(cookie, '=');

		if (!content)
			content = cookie;
		if (!has_granted(place, content) || !is_only_a_frame(content))
			continue;
		bytes_add_text(out, out->len ? "; " : "");
		swap_granted(place, cookie + strspn(cookie, " "), out);
	}
}

static void rewrite(const struct place *place, const struct secret *fallback, const char *value,
		    struct buf *out)
{
	size_t scheme_len = scheme_length(value);
	const char *rest = value + scheme_len;
	bool has_placeholder = has_granted(place, rest);

	if (strcasecmp(place->header, "cookie") == 0) {
		swap_cookies(place, value, out);
		if (!out->len)
			add_secret(place, fallback, out);
		return;
	}
	if (has_placeholder && is_only_a_frame(rest)) {
		swap_granted(place, value, out);
		return;
	}
	if (has_placeholder || strcasecmp(place->header, "authorization") == 0)
		buf_add(out, value, scheme_len);
	if (!has_placeholder && out->len && strncasecmp(value, BASIC, strlen(BASIC)) == 0) {
		swap_basic(place, fallback, rest, out);
		return;
	}
	/* The value may come with a scheme of its own. */
	if (scheme_length(fallback->value))
		out->len = 0;
	add_secret(place, fallback, out);
}

/* A rule's own text may be a credential, but may as well be "application/json". */
static bool suggests_credential(const char *header)
{
	static const char *const words[] = { "auth", "key", "token", "secret", "cookie" };

	for (size_t i = 0; i < ARRAY_LEN(words); i++)
		if (strcasestr(header, words[i]))
			return true;
	return false;
}

static int fill_rule(const struct place *place, const char *text, struct buf *out,
		     struct error *err)
{
	size_t len;

	if (!policy_find_placeholder(text, &len) && suggests_credential(place->header))
		note(place->credentials, "", text + scheme_length(text));
	for (const char *at; (at = policy_find_placeholder(text, &len)); text = at + len) {
		const struct secret *secret = team_secret(at, len);

		if (!secret)
			return fail(err, ERR_NOT_FOUND, "the rule for %s names a deleted secret",
				    place->header);
		if (!is_bound(secret, place->host, place->header))
			return fail(err, ERR_FORBIDDEN, "secret %s is not bound to %s at %s",
				    secret->about.name, place->header, place->host);
		buf_add(out, text, (size_t)(at - text));
		add_secret(place, secret, out);
	}
	bytes_add_text(out, text);
	return 0;
}

static int add_header(const struct place *place, struct buf *value, struct pairs *out,
		      struct error *err)
{
	if (is_overfull(place))
		return fail(err, ERR_INVALID, "the request asks for over %lu KiB of secrets",
			    ADDED_MAX / KIB);
	if (http_is_framing(place->header))
		return fail(err, ERR_INVALID, "no rule or secret can set %s", place->header);
	if (strpbrk(bytes_as_text(value), "\r\n"))
		return fail(err, ERR_INVALID, "the value for %s has a line break", place->header);
	pairs_add(out, place->header, bytes_as_text(value));
	return 0;
}

static bool is_for(const struct policy_header *rule, const char *pattern)
{
	return pattern && strcasecmp(rule->host, pattern) == 0;
}

static bool has_rule(const struct policy *request, const char *pattern, const char *header)
{
	for (uint32_t i = 0; i < request->header_count; i++)
		if (is_for(&request->headers[i], pattern) &&
		    http_is_alike(request->headers[i].name, header))
			return true;
	return false;
}

/* Whether a server could take the header for one that a secret is bound to. */
static bool mimics_bound(const struct place *place)
{
	AUTO_FREE char *folded = xstrdup(place->header);

	for (char *at = folded; *at; at++)
		*at = http_fold(*at);
	return find_granted(&(struct place){ place->guest, place->host, folded, NULL }, NULL);
}

int credential_add(const struct guest *guest, const char *host, const struct pairs *headers,
		   struct pairs *out, struct credentials *credentials, struct error *err)
{
	const struct policy *request = guest->request;
	const char *pattern = policy_header_host(request, host);
	struct place place = { .guest = guest, .host = host, .credentials = credentials };

	PAIRS_EACH(header, headers) {
		AUTO_BUF struct buf value = { 0 };
		const struct secret *secret;

		place.header = header.name;
		if (has_rule(request, pattern, header.name))
			continue;
		if (!(secret = find_granted(&place, NULL))) {
			if (!mimics_bound(&place))
				pairs_add(out, header.name, header.value);
			continue;
		}
		rewrite(&place, secret, header.value, &value);
		if (add_header(&place, &value, out, err) < 0)
			return -1;
	}
	for (uint32_t i = 0; i < request->header_count; i++) {
		const struct policy_header *rule = &request->headers[i];
		AUTO_BUF struct buf value = { 0 };

		place.header = rule->name;
		if (is_for(rule, pattern) && (fill_rule(&place, rule->value, &value, err) < 0 ||
					      add_header(&place, &value, out, err) < 0))
			return -1;
	}
	return 0;
}

void credential_mask(const struct credentials *credentials, char *text)
{
	PAIRS_EACH(added, &credentials->added) {
		size_t len = strlen(added.value);

		for (char *at = text; len >= MASKED_MIN && (at = strstr(at, added.value));
		     at += len)
			memset(at, '*', len);
	}
}

void credentials_free(struct credentials *credentials)
{
	pairs_free(&credentials->added);
	*credentials = (struct credentials){ 0 };
}
