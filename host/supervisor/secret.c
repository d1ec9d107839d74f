/*
 * secret.c - randomness from the kernel, and SHA-256 from OpenSSL.
 * Runs in: supervisor.
 */
#include "secret.h"

#include <errno.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <string.h>

#include "lib/log.h"

#define HEX "0123456789abcdef"

void secret_bytes(void *bytes, size_t len)
{
	if (getentropy(bytes, len) < 0)
		log_fatal("get random bytes: %s", strerror(errno));
}

/* The alphabet's length is a power of two, so no character is favoured. */
static void pick(char *text, size_t size, const char *alphabet)
{
	secret_bytes(text, size - 1);
	for (size_t i = 0; i < size - 1; i++)
		text[i] = alphabet[(uint8_t)text[i] % strlen(alphabet)];
	text[size - 1] = '\0';
}

void secret_hex(char *text, size_t size)
{
	pick(text, size, HEX);
}

void secret_name(char *text, size_t size)
{
	pick(text, size, "abcdefghijklmnopqrstuvwxyz234567");
}

void secret_uuid(char uuid[UUID_SIZE])
{
	char variant[2];

	pick(uuid, UUID_SIZE, HEX);
	pick(variant, sizeof(variant), "89ab");
	uuid[8] = uuid[13] = uuid[18] = uuid[23] = '-';
	uuid[14] = '4';
	uuid[19] = variant[0];
}

void secret_key(char key[KEY_SIZE])
{
	text_copy(key, KEY_SIZE, KEY_PREFIX);
	secret_hex(key + strlen(KEY_PREFIX), KEY_DIGITS + 1);
}

static char own_mark[MARK_SIZE];

/* Of the characters that names and hexadecimal share. It need not be even: it is no secret. */
void secret_new_mark(char mark[MARK_SIZE])
{
	pick(mark, MARK_SIZE, "abcdef234567");
}

void secret_use_mark(const char *mark)
{
	TEXT_COPY(own_mark, mark);
}

void secret_mark(char *text)
{
	memcpy(text, own_mark, strnlen(own_mark, MARK_SIZE));
}

void secret_digest(const char *text, uint8_t digest[DIGEST_LEN])
{
	if (!SHA256((const uint8_t *)text, strlen(text), digest))
		log_fatal("OpenSSL cannot hash");
}

bool secret_equal(const char *a, const char *b)
{
	return strlen(a) == strlen(b) && CRYPTO_memcmp(a, b, strlen(a)) == 0;
}

bool secret_signs(const char *signature, const char *before, const char *token, const char *after)
{
	AUTO_FREE char *signed_text = xasprintf("%s%s%s", before, token, after);
	char expected[TOKEN_SIZE] = "v1_";
	uint8_t digest[DIGEST_LEN];

	secret_digest(signed_text, digest);
	EVP_EncodeBlock((uint8_t *)expected + strlen(expected), digest, sizeof(digest));
	expected[strcspn(expected, "=")] = '\0';
	return secret_equal(signature, expected);
}
