/*
 * verify.c - RSA with SHA-256, over the whole manifest.
 * Runs in: bundle. Trusts: the key.
 */
#include "verify.h"

#include <openssl/pem.h>
#include <string.h>

#include "lib/file.h"
#include "lib/release.h"

static bool is_signed(const uint8_t head[RELEASE_HEAD_LEN], const struct buf *pem)
{
	BIO *source = BIO_new_mem_buf(pem->data, (int)pem->len);
	EVP_PKEY *key = source ? PEM_read_bio_PUBKEY(source, NULL, NULL, NULL) : NULL;
	EVP_MD_CTX *context = EVP_MD_CTX_new();
	const bool result =
		key && context &&
		EVP_DigestVerifyInit(context, NULL, EVP_sha256(), NULL, key) == 1 &&
		EVP_DigestVerify(context, head + RELEASE_MANIFEST_LEN, RELEASE_SIGNATURE_LEN, head,
				 RELEASE_MANIFEST_LEN) == 1;

	EVP_MD_CTX_free(context);
	EVP_PKEY_free(key);
	BIO_free(source);
	return result;
}

int verify_release(int head_fd, int key_fd, struct error *err)
{
	AUTO_BUF struct buf pem = { 0 };
	uint8_t head[RELEASE_HEAD_LEN];

	if (fd_read_all(key_fd, 4 * KIB, &pem, err) < 0)
		return -1;
	if (fd_read(head_fd, head, sizeof(head)) < 0 ||
	    memcmp(head, RELEASE_MAGIC, strlen(RELEASE_MAGIC)) != 0)
		return fail(err, ERR_INVALID,
			    "it is not an update of Redoubt, such as redoubt.update");
	if (!is_signed(head, &pem))
		return fail(err, ERR_INVALID,
			    "it is altered, or is not signed by the key that signed this system");
	return 0;
}
