/*
 * audit_chain.c - a record's hash is SHA-256 of the hash before it, as text, and then of itself.
 * Runs in: supervisor, redoubt.
 */
#include "lib/audit_chain.h"

#include <inttypes.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <string.h>

#include "lib/log.h"

#define KEY_LEN 32
#define SIGNATURE_LEN 64

static void to_hex(const uint8_t *bytes, size_t len, char *text)
{
	for (size_t i = 0; i < len; i++)
		snprintf(text + 2 * i, 3, "%02x", bytes[i]);
}

EVP_PKEY *audit_chain_key(const uint8_t seed[AUDIT_SEED_LEN])
{
	EVP_PKEY *key = EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, seed, AUDIT_SEED_LEN);

	if (!key)
		log_fatal("OpenSSL has no Ed25519");
	return key;
}

struct audit_head audit_chain_begin(enum audit_log log, EVP_PKEY *key, uint64_t unix_ms)
{
	struct audit_head head = { .log = log };
	uint8_t public[KEY_LEN];

	if (!EVP_PKEY_get_raw_public_key(key, public, &(size_t){ sizeof(public) }))
		log_fatal("OpenSSL cannot derive a public key");
	to_hex(public, sizeof(public), head.key);
	memset(head.hash, '0', sizeof(head.hash) - 1);
	audit_line_time(unix_ms, head.time);
	return head;
}

void audit_chain_extend(struct audit_head *head, struct reader covered)
{
	AUTO_BUF struct buf input = { 0 };
	uint8_t digest[SHA256_DIGEST_LENGTH];

	buf_add(&input, head->hash, sizeof(head->hash) - 1);
	buf_add(&input, covered.at, covered.left);
	if (!SHA256(input.data, input.len, digest))
		log_fatal("OpenSSL cannot hash");
	to_hex(digest, sizeof(digest), head->hash);
	head->number = audit_line_number(covered);
}

void audit_chain_sign(const struct audit_head *head, EVP_PKEY *key, struct buf *out)
{
	EVP_MD_CTX *context = EVP_MD_CTX_new();
	const size_t start = out->len;
	uint8_t signature[SIGNATURE_LEN];
	char text[2 * SIGNATURE_LEN + 1];

	buf_printf(out, "%" PRIu64 " %s " AUDIT_FORMAT " %s %s %s ", head->number, head->time,
		   audit_log_name(head->log), head->hash, head->key);
	if (!context || !EVP_DigestSignInit(context, NULL, NULL, NULL, key) ||
	    !EVP_DigestSign(context, signature, &(size_t){ sizeof(signature) }, out->data + start,
			    out->len - start))
		log_fatal("OpenSSL cannot sign");
	EVP_MD_CTX_free(context);
	to_hex(signature, sizeof(signature), text);
	buf_printf(out, "%s\n", text);
}

static bool is_signed(const struct audit_line *line)
{
	uint8_t public[KEY_LEN] = { 0 }, signature[SIGNATURE_LEN] = { 0 };
	EVP_MD_CTX *context = EVP_MD_CTX_new();
	EVP_PKEY *key;
	bool sound;

	OPENSSL_hexstr2buf_ex(public, sizeof(public), NULL, line->key, '\0');
	OPENSSL_hexstr2buf_ex(signature, sizeof(signature), NULL, line->signature, '\0');
	key = EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, NULL, public, sizeof(public));
	sound = context && key && EVP_DigestVerifyInit(context, NULL, NULL, NULL, key) == 1 &&
		EVP_DigestVerify(context, signature, sizeof(signature), line->covered.at,
				 line->covered.left) == 1;
	EVP_PKEY_free(key);
	EVP_MD_CTX_free(context);
	return sound;
}

int audit_chain_read_head(const struct audit_line *line, struct audit_head *head, struct error *err)
{
	if (!line->is_head)
		return fail(err, ERR_INVALID, "it is a record, not a signed head");
	if (!is_signed(line))
		return fail(err, ERR_INVALID, "the signature of its head is wrong");
	*head = (struct audit_head){ .log = line->log, .number = line->number };
	TEXT_COPY(head->time, line->time);
	TEXT_COPY(head->hash, line->hash);
	TEXT_COPY(head->key, line->key);
	return 0;
}
