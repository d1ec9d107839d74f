/*
 * authority.c - makes and remembers certificates, with the extensions that strict verifiers, such
 * as Python 3.13's, ask for. All share one key, which lives only as long as the program.
 */
#include "authority.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>
#include <string.h>

#include "lib/clock.h"

#define REMEMBERED_MAX 256
#define DAYS_BEFORE 7 /* a guest's clock may be behind */
#define DAYS_AFTER 30
#define REISSUE_MS (24ULL * 3600 * 1000)

struct issued {
	char *host;
	X509 *certificate;
	uint64_t wall_ms;
};

static struct {
	X509 *certificate;
	EVP_PKEY *key, *leaf_key;
	struct issued issued[REMEMBERED_MAX];
	size_t oldest;
} ca;

static int no_passphrase(UNUSED char *to, UNUSED int size, UNUSED int writing, UNUSED void *arg)
{
	return -1;
}

int authority_open(const char *certificate_pem, const char *key_pem, struct error *err)
{
	BIO *certificate_in = BIO_new_mem_buf(certificate_pem, -1);
	BIO *key_in = BIO_new_mem_buf(key_pem, -1);
	bool sound;

	authority_close();
	ca.certificate = PEM_read_bio_X509(certificate_in, NULL, no_passphrase, NULL);
	ca.key = PEM_read_bio_PrivateKey(key_in, NULL, no_passphrase, NULL);
	ca.leaf_key = EVP_EC_gen("P-256");
	sound = ca.certificate && ca.key && ca.leaf_key &&
		X509_check_private_key(ca.certificate, ca.key);
	BIO_free(certificate_in);
	BIO_free(key_in);
	ERR_clear_error();
	if (sound)
		return 0;
	authority_close();
	return fail(err, ERR_INVALID, "the team's CA is not a PEM certificate with its key");
}

static void forget(struct issued *issued)
{
	free(issued->host);
	X509_free(issued->certificate);
	*issued = (struct issued){ 0 };
}

void authority_close(void)
{
	for (size_t i = 0; i < REMEMBERED_MAX; i++)
		forget(&ca.issued[i]);
	X509_free(ca.certificate);
	EVP_PKEY_free(ca.key);
	EVP_PKEY_free(ca.leaf_key);
	memset(&ca, 0, sizeof(ca));
}

static bool describe(X509 *leaf)
{
	static const uint8_t organization[] = "Redoubt egress";
	uint64_t serial;

	return RAND_bytes((uint8_t *)&serial, sizeof(serial)) == 1 &&
	       X509_set_version(leaf, X509_VERSION_3) &&
	       ASN1_INTEGER_set_uint64(X509_get_serialNumber(leaf), serial | 1) &&
	       X509_time_adj_ex(X509_getm_notBefore(leaf), -DAYS_BEFORE, 0, NULL) &&
	       X509_time_adj_ex(X509_getm_notAfter(leaf), DAYS_AFTER, 0, NULL) &&
	       X509_NAME_add_entry_by_txt(X509_get_subject_name(leaf), "O", MBSTRING_UTF8,
					  organization, -1, -1, 0) &&
	       X509_set_issuer_name(leaf, X509_get_subject_name(ca.certificate)) &&
	       X509_set_pubkey(leaf, ca.leaf_key);
}

static bool add_extensions(X509 *leaf, const char *host)
{
	struct in_addr address;
	AUTO_FREE char *name =
		xasprintf("%s:%s", inet_pton(AF_INET, host, &address) == 1 ? "IP" : "DNS", host);
	const struct {
		int nid;
		const char *value;
	} extensions[] = {
		{ NID_basic_constraints, "critical,CA:FALSE" },
		{ NID_key_usage, "critical,digitalSignature" },
		{ NID_ext_key_usage, "serverAuth" },
		{ NID_subject_key_identifier, "hash" },
		{ NID_authority_key_identifier, "keyid,issuer" },
		{ NID_subject_alt_name, name },
	};
	X509V3_CTX context;
	bool sound = true;

	X509V3_set_ctx(&context, ca.certificate, leaf, NULL, NULL, 0);
	for (size_t i = 0; i < ARRAY_LEN(extensions) && sound; i++) {
		X509_EXTENSION *extension = X509V3_EXT_nconf_nid(NULL, &context, extensions[i].nid,
								 extensions[i].value);

		sound = extension && X509_add_ext(leaf, extension, -1);
		X509_EXTENSION_free(extension);
	}
	return sound;
}

static X509 *make(const char *host)
{
	X509 *leaf = X509_new();

	if (leaf && describe(leaf) && add_extensions(leaf, host) && X509_sign(leaf, ca.key, NULL))
		return leaf;
	X509_free(leaf);
	ERR_clear_error();
	return NULL;
}

static X509 *recall(const char *host)
{
	uint64_t now_ms = clock_wall_ms();

	for (const struct issued *issued = ca.issued; issued < ca.issued + REMEMBERED_MAX; issued++)
		if (issued->host && now_ms - issued->wall_ms < REISSUE_MS &&
		    strcmp(issued->host, host) == 0)
			return issued->certificate;
	return NULL;
}

int authority_issue(const char *host, X509 **certificate, EVP_PKEY **key, struct error *err)
{
	if (!ca.key)
		return fail(err, ERR_UNAVAILABLE, "the team has no CA");
	*key = ca.leaf_key;
	if ((*certificate = recall(host)))
		return 0;
	if (!(*certificate = make(host)))
		return fail(err, ERR_INTERNAL, "OpenSSL cannot make a certificate for %s", host);
	forget(&ca.issued[ca.oldest]);
	ca.issued[ca.oldest] = (struct issued){ xstrdup(host), *certificate, clock_wall_ms() };
	ca.oldest = (ca.oldest + 1) % REMEMBERED_MAX;
	return 0;
}
