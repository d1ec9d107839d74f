/*
 * id_token.c - the claims of an ID token, which are looked at only once its signature is good.
 * Runs in: fetcher.
 */
#include "id_token.h"

#include <string.h>

#include "api/text.h"
#include "document.h"
#include "jws.h"
#include "lib/provider_entry.h"

static int check_parties(const json_t *claims, const struct id_token_terms *terms,
			 struct error *err)
{
	const json_t *audience = json_object_get(claims, "aud");
	const char *issuer = document_text(claims, "iss"), *subject = document_text(claims, "sub");

	if (strcmp(issuer, terms->issuer) != 0)
		return fail(err, ERR_UNAUTHENTICATED, "it is from another issuer, \"%.150s\"",
			    issuer);
	if (!document_has(audience, terms->client_id))
		return fail(err, ERR_UNAUTHENTICATED, "its audience (aud) is another client");
	if ((json_array_size(audience) > 1 || json_object_get(claims, "azp")) &&
	    strcmp(document_text(claims, "azp"), terms->client_id) != 0)
		return fail(err, ERR_UNAUTHENTICATED,
			    "its authorized party (azp) is missing, or is another client");
	if (strcmp(document_text(claims, "nonce"), terms->nonce) != 0)
		return fail(err, ERR_UNAUTHENTICATED, "its nonce is not that of this attempt");
	if (!*subject || strlen(subject) > PROVIDER_SUBJECT_MAX)
		return fail(err, ERR_UNAUTHENTICATED, "its subject (sub) must have 1 to %d bytes",
			    PROVIDER_SUBJECT_MAX);
	return 0;
}

/* The token was made a moment ago, so it is one of the clocks that is wrong. */
static int blame_clock(const char *fault, double seconds, uint64_t now_s, struct error *err)
{
	return fail(
		err, ERR_UNAUTHENTICATED,
		"%s by %.6g s; the appliance's clock, which says %s, is probably wrong: see `redoubt clock set`",
		fault, seconds, text_of_time(now_s, 0).text);
}

static int check_times(const json_t *claims, uint64_t now_s, struct error *err)
{
	const json_t *expiry = json_object_get(claims, "exp");
	const json_t *issue = json_object_get(claims, "iat");
	const json_t *start = json_object_get(claims, "nbf");
	const double late_s = (double)now_s - json_number_value(expiry);
	const double early_s =
		MAX(json_number_value(issue), json_number_value(start)) - (double)now_s;

	if (!json_is_number(expiry) || !json_is_number(issue) || (start && !json_is_number(start)))
		return fail(err, ERR_UNAUTHENTICATED,
			    "its times (exp, iat, nbf) are missing, or are not numbers");
	if (late_s >= ID_TOKEN_SLACK_S)
		return blame_clock("it is past its expiry", late_s, now_s, err);
	if (early_s > ID_TOKEN_SLACK_S)
		return blame_clock("it is in the future", early_s, now_s, err);
	return 0;
}

json_t *id_token_check(const char *token, const struct id_token_terms *terms, struct error *err)
{
	AUTO_JSON json_t *claims = jws_verify(token, terms->key_set, err);

	if (claims && check_parties(claims, terms, err) == 0 &&
	    check_times(claims, terms->now_s, err) == 0)
		return json_incref(claims);
	error_wrap(err, "the provider's ID token is refused");
	return NULL;
}
