/*
 * vault.c - sealed bytes are a version, a random nonce, the ciphertext and its tag.
 * Runs in: supervisor.
 */
#include "vault.h"

#include <openssl/evp.h>
#include <string.h>

#include "lib/file.h"
#include "lib/log.h"
#include "lib/steward_protocol.h"
#include "secret.h"

#define VERSION 1
#define NONCE_LEN 12
#define TAG_LEN 16

/* The list only grows, so it is read with no lock. */
static struct key {
	uint8_t bytes[VAULT_KEY_LEN];
	struct key *_Atomic next;
} own;
static const struct key *sealing = &own;

static const struct key *add_key(const uint8_t *bytes, bool *is_new)
{
	struct key *last = &own, *added;

	for (struct key *key = &own; key; key = key->next) {
		if (CRYPTO_memcmp(key->bytes, bytes, VAULT_KEY_LEN) == 0)
			return key;
		last = key;
	}
	added = xcalloc(1, sizeof(*added));
	memcpy(added->bytes, bytes, VAULT_KEY_LEN);
	last->next = added;
	*is_new = true;
	return added;
}

void vault_seal_with(const uint8_t key[VAULT_KEY_LEN])
{
	sealing = add_key(key, &(bool){ false });
}

bool vault_add_keys(struct reader keys)
{
	bool has_new = false;

	while (keys.left >= VAULT_KEY_LEN)
		add_key(reader_take(&keys, VAULT_KEY_LEN), &has_new);
	return has_new;
}

void vault_list_keys(struct buf *out)
{
	for (const struct key *key = &own; key; key = key->next)
		buf_add(out, key->bytes, VAULT_KEY_LEN);
}

int vault_setup(const char *dir, struct error *err)
{
	AUTO_FD int dir_fd = dir_ensure(AT_FDCWD, dir, err);
	AUTO_WIPE struct buf content = { 0 };

	if (dir_fd < 0)
		return -1;
	if (file_read(dir_fd, VAULT_KEY_NAME, VAULT_KEY_LEN, &content, err) < 0) {
		secret_bytes(own.bytes, VAULT_KEY_LEN);
		return err->kind == ERR_NOT_FOUND
			       ? file_replace(dir_fd, VAULT_KEY_NAME, own.bytes, VAULT_KEY_LEN, err)
			       : -1;
	}
	if (content.len != VAULT_KEY_LEN)
		return fail(err, ERR_INTERNAL, VAULT_KEY_NAME " is damaged");
	memcpy(own.bytes, content.data, VAULT_KEY_LEN);
	return 0;
}

static bool run_cipher(const struct key *key, bool seals, const char *context, const uint8_t *nonce,
		       struct reader in, uint8_t *out, uint8_t *tag)
{
	EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
	int len;
	const bool sound =
		cipher &&
		EVP_CipherInit_ex(cipher, EVP_aes_256_gcm(), NULL, key->bytes, nonce, seals) &&
		EVP_CipherUpdate(cipher, NULL, &len, (const uint8_t *)context,
				 (int)strlen(context)) &&
		(!in.left || EVP_CipherUpdate(cipher, out, &len, in.at, (int)in.left)) &&
		(seals || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_SET_TAG, TAG_LEN, tag)) &&
		EVP_CipherFinal_ex(cipher, out + in.left, &len) &&
		(!seals || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_GET_TAG, TAG_LEN, tag));

	EVP_CIPHER_CTX_free(cipher);
	return sound;
}

static void seal(const struct key *key, const char *context, struct reader plain, struct buf *out)
{
	uint8_t nonce[NONCE_LEN], *sealed;

	secret_bytes(nonce, sizeof(nonce));
	buf_u8(out, VERSION);
	buf_add(out, nonce, sizeof(nonce));
	sealed = buf_reserve(out, plain.left + TAG_LEN);
	if (!run_cipher(key, true, context, nonce, plain, sealed, sealed + plain.left))
		log_fatal("OpenSSL cannot encrypt");
	out->len += plain.left + TAG_LEN;
}

void vault_seal(const char *context, struct reader plain, struct buf *out)
{
	seal(sealing, context, plain, out);
}

void vault_seal_as_own(const char *context, struct reader plain, struct buf *out)
{
	seal(&own, context, plain, out);
}

int vault_open(const char *context, struct reader sealed, struct buf *out, struct error *err)
{
	const uint8_t version = reader_u8(&sealed);
	const uint8_t *nonce = reader_take(&sealed, NONCE_LEN);
	const size_t len = MAX(sealed.left, TAG_LEN) - TAG_LEN;
	const struct reader text = reader_part(&sealed, len);
	uint8_t tag[TAG_LEN], *plain = buf_reserve(out, len + 1);
	bool is_open = false;

	reader_copy(&sealed, tag, sizeof(tag));
	if (version == VERSION && reader_done(&sealed)) {
		is_open = run_cipher(sealing, false, context, nonce, text, plain, tag);
		for (const struct key *key = &own; key && !is_open; key = key->next)
			is_open = key != sealing &&
				  run_cipher(key, false, context, nonce, text, plain, tag);
	}
	if (!is_open)
		return fail(
			err, ERR_INTERNAL,
			"it is damaged, or was not sealed with this appliance's " VAULT_KEY_NAME);
	out->len += len;
	return 0;
}

void vault_wipe(struct buf *b)
{
	if (b->memory)
		explicit_bzero(b->memory, b->capacity);
	buf_free(b);
}
