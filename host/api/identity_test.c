#include "lib/test.h"

#include "identity.h"

#define DAY_S 86400L

struct credential {
	char *chain, *key;
};

static char *take_text(BIO *bio)
{
	char *bytes;
	long len = BIO_get_mem_data(bio, &bytes);
	char *text = xmemdup(bytes, (size_t)len);

	BIO_free(bio);
	return text;
}

/* Self-signed, and valid for a day from `from_s` after now. */
static struct credential credential_new(long from_s, const EVP_CIPHER *cipher)
{
	static const unsigned char passphrase[] = "secret";
	EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, "ED25519");
	X509 *certificate = X509_new();
	BIO *chain_pem = BIO_new(BIO_s_mem()), *key_pem = BIO_new(BIO_s_mem());

	X509_gmtime_adj(X509_getm_notBefore(certificate), from_s);
	X509_gmtime_adj(X509_getm_notAfter(certificate), from_s + DAY_S);
	X509_set_pubkey(certificate, key);
	assert_true(X509_sign(certificate, key, NULL));
	PEM_write_bio_X509(chain_pem, certificate);
	PEM_write_bio_PrivateKey(key_pem, key, cipher, passphrase, sizeof(passphrase), NULL, NULL);
	X509_free(certificate);
	EVP_PKEY_free(key);
	return (struct credential){ take_text(chain_pem), take_text(key_pem) };
}

static void credential_free(struct credential *credential)
{
	free(credential->chain);
	free(credential->key);
}

#define AUTO_CREDENTIAL __attribute__((cleanup(credential_free)))

static void a_certificate_must_be_valid_now_or_within_minutes(UNUSED void **state)
{
	AUTO_CREDENTIAL struct credential current = credential_new(60, NULL);
	AUTO_CREDENTIAL struct credential past = credential_new(-2 * DAY_S, NULL);
	AUTO_CREDENTIAL struct credential future = credential_new(DAY_S, NULL);

	assert_ok(identity_check(current.chain, current.key, &err));
	assert_fails(identity_check(past.chain, past.key, &err), ERR_INVALID, "has expired");
	assert_fails(identity_check(future.chain, future.key, &err), ERR_INVALID, "not valid yet");
}

static void the_key_must_be_the_first_certificates_and_unencrypted(UNUSED void **state)
{
	AUTO_CREDENTIAL struct credential first = credential_new(-60, NULL);
	AUTO_CREDENTIAL struct credential second = credential_new(-60, NULL);
	AUTO_CREDENTIAL struct credential locked = credential_new(-60, EVP_aes_128_cbc());
	AUTO_FREE char *chain = xasprintf("%s%s", first.chain, second.chain);

	assert_ok(identity_check(chain, first.key, &err));
	assert_fails(identity_check(chain, second.key, &err), ERR_INVALID, "does not match");
	assert_fails(identity_check(locked.chain, locked.key, &err), ERR_INVALID, "unencrypted");
}

static void a_chain_that_is_cut_short_is_refused(UNUSED void **state)
{
	AUTO_CREDENTIAL struct credential own = credential_new(-60, NULL);
	AUTO_FREE char *chain = xasprintf("%s%.100s", own.chain, own.chain);

	assert_fails(identity_check(chain, own.key, &err), ERR_INVALID, "not a usable PEM chain");
}

static void no_certificate_of_a_chain_is_skipped(UNUSED void **state)
{
	AUTO_CREDENTIAL struct credential own = credential_new(-60, NULL);
	AUTO_FREE char *indented = xasprintf("%s  %s", own.chain, own.chain);
	AUTO_FREE char *annotated =
		xasprintf("subject=a\n%s\r\n%s%s", own.chain, own.key, own.chain);

	assert_fails(identity_check(indented, own.key, &err), ERR_INVALID, "indented");
	assert_ok(identity_check(annotated, own.key, &err));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_certificate_must_be_valid_now_or_within_minutes),
		cmocka_unit_test(the_key_must_be_the_first_certificates_and_unencrypted),
		cmocka_unit_test(a_chain_that_is_cut_short_is_refused),
		cmocka_unit_test(no_certificate_of_a_chain_is_skipped),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
