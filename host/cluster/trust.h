/*
 * trust.h - which nodes this one speaks TLS with: those whose own CA is on the roll. For the event
 * loop's thread.
 */
#pragma once

#include <openssl/sha.h>
#include <openssl/ssl.h>

#include "lib/error.h"
#include "setup.h"

/* Who is at the far end. It must last as long as its SSL. */
struct party {
	bool is_known;
	uint8_t ca[SHA256_DIGEST_LENGTH];
};

int trust_setup(const struct identity *own, struct error *err);
/* Replaces the roll: see CLUSTER_ROLL. Until the first, nobody is trusted. */
void trust_set_roll(uint64_t revision, uint64_t member_revision, struct reader digests);
/* Whether it passed its handshake, and has been taken off the roll since. */
bool trust_has_lapsed(const struct party *party);

/* For a connection to `address`, or with 0 from anyone. NULL if memory is short. */
SSL *trust_begin(uint32_t address, struct party *party);
/* For when OpenSSL has failed: gives the cause if it is about a certificate, and else 0. */
int trust_explain(const SSL *ssl, bool has_shaken_hands, struct error *err);
