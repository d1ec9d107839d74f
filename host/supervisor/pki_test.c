#include "lib/test.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "pki.h"

static struct credential ca, server;

static int set_up(UNUSED void **state)
{
	assert_ok(pki_make_ca("0123abcd", &ca, &err));
	return pki_issue(&ca, "api.example *.sandbox.example 192.0.2.7 ", &server, &err);
}

static int tear_down(UNUSED void **state)
{
	credential_free(&ca);
	credential_free(&server);
	return 0;
}

static X509 *parse(const char *pem)
{
	BIO *in = BIO_new_mem_buf(pem, -1);
	X509 *certificate = PEM_read_bio_X509(in, NULL, NULL, NULL);

	BIO_free(in);
	return certificate;
}

static bool is_trusted(const struct credential *by, const char *name)
{
	X509 *root = parse(by->certificate), *leaf = parse(server.certificate);
	X509_STORE_CTX *context = X509_STORE_CTX_new();
	X509_STORE *store = X509_STORE_new();
	bool trusted;

	X509_STORE_add_cert(store, root);
	X509_STORE_set_flags(store, X509_V_FLAG_X509_STRICT);
	X509_STORE_set_purpose(store, X509_PURPOSE_SSL_SERVER);
	X509_STORE_CTX_init(context, store, leaf, NULL);
	trusted = X509_verify_cert(context) == 1 && (X509_check_host(leaf, name, 0, 0, NULL) == 1 ||
						     X509_check_ip_asc(leaf, name, 0) == 1);
	X509_STORE_CTX_free(context);
	X509_STORE_free(store);
	X509_free(root);
	X509_free(leaf);
	return trusted;
}

static void a_strict_verifier_accepts_the_names_that_were_asked_for(UNUSED void **state)
{
	AUTO_CREDENTIAL struct credential other = { 0 };

	assert_true(is_trusted(&ca, "api.example"));
	assert_true(is_trusted(&ca, "8080-abc.sandbox.example"));
	assert_true(is_trusted(&ca, "192.0.2.7"));
	assert_false(is_trusted(&ca, "other.example"));
	assert_ok(pki_make_ca("0123abcd", &other, &err));
	assert_false(is_trusted(&other, "api.example"));
}

static void a_key_saved_beside_the_certificate_is_never_published(UNUSED void **state)
{
	AUTO_FREE char *both = xasprintf("Bag Attributes\r\n%s%s", ca.key, ca.certificate);
	AUTO_CREDENTIAL struct credential imported = { 0 };

	assert_ok(pki_import_ca(both, both, &imported, &err));
	assert_string_equal(imported.certificate, ca.certificate);
	assert_string_equal(imported.key, ca.key);
}

static void an_unfit_ca_is_refused_with_the_cause(UNUSED void **state)
{
	AUTO_FREE char *indented = xasprintf("%s  %s", ca.certificate, server.certificate);
	struct credential none = { 0 };

	assert_fails(pki_import_ca(indented, ca.key, &none, &err), ERR_INVALID, "indented");
	assert_fails(pki_import_ca("", ca.key, &none, &err), ERR_INVALID, "no PEM certificate");
	assert_fails(pki_import_ca(ca.certificate, "", &none, &err), ERR_INVALID, "no PEM private");
	assert_fails(pki_import_ca(ca.certificate, server.key, &none, &err), ERR_INVALID,
		     "not the key");
	assert_fails(pki_import_ca(server.certificate, server.key, &none, &err), ERR_INVALID,
		     "not a CA's");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_strict_verifier_accepts_the_names_that_were_asked_for),
		TEST(a_key_saved_beside_the_certificate_is_never_published),
		TEST(an_unfit_ca_is_refused_with_the_cause),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
