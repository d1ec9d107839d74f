/*
 * attempt.h - attempts to sign in by the provider. For the event loop's thread.
 *
 * Anyone may begin one, so nothing is kept of it: its state, nonce and verifier are MACs of its
 * terms. Only those that come back are remembered, under /run.
 */
#pragma once

#include "secret.h"

#define ATTEMPT_LIFETIME_MINUTES 10
#define ATTEMPT_MAC_SIZE (2 * DIGEST_LEN + 1)
#define ATTEMPT_DUE_DIGITS 16
#define ATTEMPT_STATE_SIZE (ATTEMPT_DUE_DIGITS + ATTEMPT_MAC_SIZE)
/* Each that comes back is a request to the provider. These are in any one minute. */
#define ATTEMPTS_MAX 400
#define ATTEMPTS_FAILED_MAX 30 /* from one address */

/* All that it is bound to. */
struct attempt_terms {
	const char *proof; /* which only the browser that began it has */
	const char *redirect, *revision;
};

struct attempt {
	char state[ATTEMPT_STATE_SIZE], nonce[ATTEMPT_MAC_SIZE], verifier[ATTEMPT_MAC_SIZE];
};

int attempt_setup(const char *path, struct error *err);
struct attempt attempt_begin(const struct attempt_terms *terms);
/* Checks `state` and uses it up. `peer` stands for the client's address. */
int attempt_spend(const char *state, const struct attempt_terms *terms, uint32_t peer,
		  struct attempt *attempt, struct error *err);
/* The provider has vouched for it, so it no longer counts against its address. */
void attempt_vouch(const struct attempt *attempt);
