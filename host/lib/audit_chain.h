/*
 * audit_chain.h - the hashes and signatures of an audit log. It needs libcrypto.
 */
#pragma once

#include <openssl/evp.h>

#include "lib/audit_line.h"

#define AUDIT_SEED_LEN 32

/* A log as far as one record. */
struct audit_head {
	enum audit_log log;
	uint64_t number;
	char time[AUDIT_TIME_SIZE], hash[AUDIT_HEX_SIZE];
	char key[AUDIT_HEX_SIZE]; /* Ed25519, public */
};

EVP_PKEY *audit_chain_key(const uint8_t seed[AUDIT_SEED_LEN]);
/* The head before a first record. */
struct audit_head audit_chain_begin(enum audit_log log, EVP_PKEY *key, uint64_t unix_ms);

/* Moves `head` on by a record, given up to the space before its hash. */
void audit_chain_extend(struct audit_head *head, struct reader covered);
/* Appends the head's line. */
void audit_chain_sign(const struct audit_head *head, EVP_PKEY *key, struct buf *out);
/* Fails unless the line is a head, and the key in it has signed it. */
int audit_chain_read_head(const struct audit_line *line, struct audit_head *head,
			  struct error *err);
