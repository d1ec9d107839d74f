/*
 * pki.c - making certificates with OpenSSL, with the extensions that strict verifiers ask for.
 * Runs in: supervisor. It reads only what it made itself or found on the configuration volume.
 */
#include "pki.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <stdio.h>
#include <string.h>

#include "lib/buf.h"
#include "secret.h"

/* With no time server the clock may be wrong, so certificates start well in the past. */
#define CA_DAYS_BEFORE 3650
#define CA_DAYS_AFTER 7300
#define SERVER_DAYS_BEFORE 30
#define SERVER_DAYS_AFTER 365

struct signer {
	X509 *certificate;
	EVP_PKEY *key;
};

struct extension {
	int nid;
	const char *value;
};

static void signer_free(struct signer *signer)
{
	X509_free(signer->certificate);
	EVP_PKEY_free(signer->key);
}

static void drop_bio(BIO **bio)
{
	BIO_free(*bio);
}

#define AUTO_SIGNER __attribute__((cleanup(signer_free)))
#define AUTO_BIO __attribute__((cleanup(drop_bio)))

void credential_free(struct credential *credential)
{
	if (credential->key)
		explicit_bzero(credential->key, strlen(credential->key));
	free(credential->certificate);
	free(credential->key);
	*credential = (struct credential){ 0 };
}

static int fail_openssl(struct error *err, const char *what)
{
	const char *reason = ERR_reason_error_string(ERR_peek_last_error());

	ERR_clear_error();
	return fail(err, ERR_INTERNAL, "%s: %s", what, reason ? reason : "OpenSSL gives no reason");
}

static int no_password(UNUSED char *to, UNUSED int size, UNUSED int writing, UNUSED void *context)
{
	return -1;
}

static struct signer signer_read(const char *certificate, const char *key)
{
	AUTO_BIO BIO *certificate_in = BIO_new_mem_buf(certificate, -1);
	AUTO_BIO BIO *key_in = BIO_new_mem_buf(key, -1);

	return (struct signer){
		.certificate = PEM_read_bio_X509(certificate_in, NULL, no_password, NULL),
		.key = PEM_read_bio_PrivateKey(key_in, NULL, no_password, NULL),
	};
}

static char *take_text(BIO *bio)
{
	char *text;
	long len = BIO_get_mem_data(bio, &text);

	return xmemdup(text, (size_t)len);
}

/* Writes the signer's certificate, then those in `chain` from number `skip` on. */
static int signer_write(const struct signer *signer, const char *chain, int skip,
			struct credential *out, struct error *err)
{
	AUTO_BIO BIO *chain_in = BIO_new_mem_buf(chain, -1);
	AUTO_BIO BIO *certificates = BIO_new(BIO_s_mem());
	AUTO_BIO BIO *key = BIO_new(BIO_s_secmem());
	bool written = certificates && key &&
		       PEM_write_bio_X509(certificates, signer->certificate) &&
		       PEM_write_bio_PrivateKey(key, signer->key, NULL, NULL, 0, NULL, NULL);

	for (X509 *next;
	     written && (next = PEM_read_bio_X509(chain_in, NULL, no_password, NULL));) {
		written = skip-- > 0 || PEM_write_bio_X509(certificates, next);
		X509_free(next);
	}
	if (!written)
		return fail_openssl(err, "write a certificate");
	ERR_clear_error(); /* the end of the chain counts as one */
	*out = (struct credential){ take_text(certificates), take_text(key) };
	return 0;
}

static bool describe(X509 *certificate, const char *name, int days_before, int days_after)
{
	uint64_t serial;

	secret_bytes(&serial, sizeof(serial));
	return X509_set_version(certificate, X509_VERSION_3) &&
	       ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) &&
	       X509_time_adj_ex(X509_getm_notBefore(certificate), -days_before, 0, NULL) &&
	       X509_time_adj_ex(X509_getm_notAfter(certificate), days_after, 0, NULL) &&
	       X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_UTF8,
					  (const uint8_t *)name, -1, -1, 0);
}

static bool sign(const struct signer *subject, const struct signer *issuer,
		 const struct extension *extensions, size_t count)
{
	X509 *certificate = subject->certificate;
	bool sound = X509_set_pubkey(certificate, subject->key) &&
		     X509_set_issuer_name(certificate, X509_get_subject_name(issuer->certificate));
	X509V3_CTX context;

	X509V3_set_ctx(&context, issuer->certificate, certificate, NULL, NULL, 0);
	for (size_t i = 0; i < count && sound; i++) {
		X509_EXTENSION *extension = X509V3_EXT_nconf_nid(NULL, &context, extensions[i].nid,
								 extensions[i].value);

		sound = extension && X509_add_ext(certificate, extension, -1);
		X509_EXTENSION_free(extension);
	}
	return sound && X509_sign(certificate, issuer->key, NULL); /* with the key's usual digest */
}

static int make_ca(const char *name, struct credential *ca, struct error *err)
{
	static const struct extension extensions[] = {
		{ NID_basic_constraints, "critical,CA:TRUE,pathlen:0" },
		{ NID_key_usage, "critical,keyCertSign,cRLSign" },
		{ NID_subject_key_identifier, "hash" },
	};
	AUTO_SIGNER struct signer signer = { X509_new(), EVP_EC_gen("P-256") };

	if (!signer.certificate || !signer.key ||
	    !describe(signer.certificate, name, CA_DAYS_BEFORE, CA_DAYS_AFTER) ||
	    !sign(&signer, &signer, extensions, ARRAY_LEN(extensions)))
		return fail_openssl(err, "make the CA");
	return signer_write(&signer, "", 0, ca, err);
}

int pki_make_ca(const char *node_id, struct credential *ca, struct error *err)
{
	AUTO_FREE char *name = xasprintf("Redoubt CA %s", node_id);

	return make_ca(name, ca, err);
}

/* etcd names each CA that it trusts in every handshake, and TLS has 64 KiB for that list. */
int pki_make_node_ca(struct node_ca *ca, struct error *err)
{
	AUTO_CREDENTIAL struct credential made = { 0 };
	char name[9];

	secret_name(name, sizeof(name));
	if (make_ca(name, &made, err) < 0)
		return -1;
	if (!TEXT_COPY(ca->certificate, made.certificate) || !TEXT_COPY(ca->key, made.key))
		return fail(err, ERR_INTERNAL, "a node's CA is too long");
	return 0;
}

/* OpenSSL passes over a block that it does not recognise, such as one that is indented. */
static bool is_each_a_certificate(const char *pem, const char *opening)
{
	AUTO_BIO BIO *in = BIO_new_mem_buf(pem, -1);
	size_t certificates = 0, blocks = 0;

	for (X509 *next; (next = PEM_read_bio_X509(in, NULL, no_password, NULL)); certificates++)
		X509_free(next);
	ERR_clear_error();
	for (const char *at = pem; (at = strstr(at, opening)); at++)
		blocks++;
	return certificates && certificates == blocks;
}

int pki_check_roots(const char *what, const char *pem, struct error *err)
{
	if (*pem && !is_each_a_certificate(pem, "-----BEGIN"))
		return fail(err, ERR_INVALID, "%s must be PEM certificates, and no key", what);
	return 0;
}

int pki_import_ca(const char *certificate, const char *key, struct credential *ca,
		  struct error *err)
{
	AUTO_SIGNER struct signer signer = signer_read(certificate, key);
	const char *fault = NULL;

	if (!signer.certificate)
		fault = "ca.pem holds no PEM certificate";
	else if (!is_each_a_certificate(certificate, "-----BEGIN CERTIFICATE"))
		fault = "a certificate in ca.pem is indented or damaged";
	else if (!signer.key)
		fault = "ca.key holds no PEM private key, or one that needs a password";
	else if (!X509_check_private_key(signer.certificate, signer.key))
		fault = "ca.key is not the key of the first certificate in ca.pem";
	else if (X509_check_ca(signer.certificate) != 1)
		fault = "the first certificate in ca.pem is not a CA's";
	ERR_clear_error();
	if (fault)
		return fail(err, ERR_INVALID, "%s", fault);
	return signer_write(&signer, certificate, 1, ca, err);
}

/* Gives OpenSSL's notation for subject alternative names. */
static char *list_names(const char *names)
{
	AUTO_FREE char *copy = xstrdup(names);
	AUTO_BUF struct buf list = { 0 };
	struct in6_addr address;
	char *rest = copy;

	for (char *name; (name = strsep(&rest, " "));) {
		bool numeric = inet_pton(AF_INET, name, &address) == 1 ||
			       inet_pton(AF_INET6, name, &address) == 1;

		if (*name)
			buf_printf(&list, "%s%s:%s", list.len ? "," : "", numeric ? "IP" : "DNS",
				   name);
	}
	return xmemdup(list.data, list.len);
}

static int issue(const struct credential *ca, const char *node, const char *names,
		 struct credential *server, struct error *err)
{
	AUTO_SIGNER struct signer issuer = signer_read(ca->certificate, ca->key);
	AUTO_SIGNER struct signer subject = { X509_new(), EVP_EC_gen("P-256") };
	AUTO_FREE char *alternatives = list_names(names);
	const struct extension extensions[] = {
		{ NID_basic_constraints, "critical,CA:FALSE" },
		{ NID_key_usage, "critical,digitalSignature" },
		{ NID_ext_key_usage, node ? "serverAuth,clientAuth" : "serverAuth" },
		{ NID_subject_key_identifier, "hash" },
		{ NID_authority_key_identifier, "keyid,issuer" },
		{ NID_subject_alt_name, alternatives },
	};

	if (!issuer.certificate || !issuer.key || !subject.certificate || !subject.key ||
	    !(node ? describe(subject.certificate, node, CA_DAYS_BEFORE, CA_DAYS_AFTER)
		   : describe(subject.certificate, "Redoubt API", SERVER_DAYS_BEFORE,
			      SERVER_DAYS_AFTER)) ||
	    !sign(&subject, &issuer, extensions, ARRAY_LEN(extensions)))
		return fail_openssl(err, node ? "issue the node's certificate"
					      : "issue the API's certificate");
	return signer_write(&subject, ca->certificate, 0, server, err);
}

int pki_issue(const struct credential *ca, const char *names, struct credential *server,
	      struct error *err)
{
	return issue(ca, NULL, names, server, err);
}

int pki_issue_node(const struct node_ca *ca, const char *node, const char *address,
		   struct credential *own, struct error *err)
{
	AUTO_CREDENTIAL struct credential issuer = { xstrdup(ca->certificate), xstrdup(ca->key) };

	return issue(&issuer, node, address, own, err);
}

int pki_fingerprint(const char *certificate, char fingerprint[FINGERPRINT_SIZE], struct error *err)
{
	AUTO_SIGNER struct signer signer = signer_read(certificate, "");
	uint8_t digest[DIGEST_LEN];

	if (!signer.certificate || !X509_digest(signer.certificate, EVP_sha256(), digest, NULL) ||
	    !OPENSSL_buf2hexstr_ex(fingerprint, FINGERPRINT_SIZE, NULL, digest, sizeof(digest),
				   '\0'))
		return fail_openssl(err, "read the CA's certificate");
	ERR_clear_error();
	return 0;
}
