/*
 * oidc.h - what is asked of a site's OpenID Connect provider. Each appends to `answer` what
 * fetcher_protocol.h gives for its task.
 */
#pragma once

#include "lib/provider_entry.h"

struct oidc_attempt {
	const char *code, *verifier, *nonce, *redirect;
};

int oidc_discover(const struct provider_entry *entry, struct buf *answer, struct error *err);
/* ERR_UNAUTHENTICATED if the provider does not vouch for the attempt. */
int oidc_redeem(const struct provider_entry *entry, const struct provider_endpoints *endpoints,
		const struct oidc_attempt *attempt, struct buf *answer, struct error *err);
