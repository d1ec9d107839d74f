/*
 * id_token.h - whether an ID token is good for one attempt to sign in: OpenID Connect
 * Core, 3.1.3.7.
 */
#pragma once

#include <jansson.h>

#include "lib/error.h"

#define ID_TOKEN_SLACK_S 300 /* by which the two clocks may differ */

struct id_token_terms {
	const char *issuer, *client_id, *nonce;
	const json_t *key_set;
	uint64_t now_s;
};

/* Gives its claims, among which is a "sub". Otherwise NULL, with ERR_UNAUTHENTICATED. */
json_t *id_token_check(const char *token, const struct id_token_terms *terms, struct error *err);
