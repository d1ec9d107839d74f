/*
 * jws.h - the signature of a JSON Web Token.
 */
#pragma once

#include <jansson.h>

#include "lib/error.h"

/*
 * Gives the payload, an object, if one of `key_set` (a JWKS) signed `token`, which is in the
 * compact form. Otherwise NULL, with ERR_UNAUTHENTICATED.
 */
json_t *jws_verify(const char *token, const json_t *key_set, struct error *err);
