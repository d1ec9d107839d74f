/*
 * envelope.c - each object has a key of its own, derived from the cluster's and its name, so no
 * key meets GCM's limits however much is stored.
 * Runs in: cluster. Trusts: nothing from S3. Only what has been authenticated is decompressed.
 */
#include "envelope.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <string.h>
#include <zstd.h>

#define VERSION 1
#define NONCE_LEN 12
#define TAG_LEN 16
#define LEVEL 1

/* In place. */
static bool transform(bool seals, const uint8_t *secret, const char *name, const uint8_t *nonce,
		      uint8_t *bytes, size_t len, uint8_t *tag)
{
	EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
	uint8_t key[EVP_MAX_MD_SIZE];
	int done;
	bool is_sound = cipher && HMAC(EVP_sha256(), secret, OBJECT_KEY_LEN, (const uint8_t *)name,
				       strlen(name), key, NULL);

	is_sound =
		is_sound && EVP_CipherInit_ex(cipher, EVP_aes_256_gcm(), NULL, key, nonce, seals);
	is_sound = is_sound && EVP_CipherUpdate(cipher, bytes, &done, bytes, (int)len);
	if (is_sound && !seals)
		is_sound = EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_SET_TAG, TAG_LEN, tag);
	is_sound = is_sound && EVP_CipherFinal_ex(cipher, bytes, &done);
	if (is_sound && seals)
		is_sound = EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_GET_TAG, TAG_LEN, tag);
	EVP_CIPHER_CTX_free(cipher);
	explicit_bzero(key, sizeof(key));
	return is_sound;
}

int envelope_seal(const uint8_t secret[OBJECT_KEY_LEN], const char *name, struct reader content,
		  struct buf *out, struct error *err)
{
	const size_t room = ZSTD_compressBound(content.left);
	uint8_t *const whole = buf_reserve(out, 1 + NONCE_LEN + room + TAG_LEN);
	uint8_t *const nonce = whole + 1, *const body = nonce + NONCE_LEN;
	const size_t len = ZSTD_compress(body, room, content.at, content.left, LEVEL);

	*whole = VERSION;
	if (content.left > OBJECT_MAX || ZSTD_isError(len) || RAND_bytes(nonce, NONCE_LEN) != 1 ||
	    !transform(true, secret, name, nonce, body, len, body + len))
		return fail(err, ERR_INTERNAL, "an object could not be sealed");
	out->len += 1 + NONCE_LEN + len + TAG_LEN;
	return 0;
}

int envelope_open(const uint8_t secret[OBJECT_KEY_LEN], const char *name, struct reader sealed,
		  struct buf *out, struct error *err)
{
	const uint8_t version = reader_u8(&sealed), *nonce = reader_take(&sealed, NONCE_LEN);
	AUTO_FREE uint8_t *body = xmemdup(sealed.at, sealed.bad ? 0 : sealed.left);
	size_t len = sealed.left - TAG_LEN;

	if (sealed.bad || sealed.left < TAG_LEN || version != VERSION ||
	    !transform(false, secret, name, nonce, body, len, body + len))
		return fail(err, ERR_INCOMPATIBLE,
			    "an object in S3 is damaged, or is from a later Redoubt");
	len = ZSTD_decompress(buf_reserve(out, OBJECT_MAX), OBJECT_MAX, body, len);
	if (ZSTD_isError(len))
		return fail(err, ERR_INCOMPATIBLE, "an object in S3 cannot be unpacked");
	out->len += len;
	return 0;
}
