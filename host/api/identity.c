/*
 * identity.c - the TLS context, built from PEM text.
 */
#include "identity.h"

#include <openssl/err.h>
#include <string.h>

/* TLS 1.2 is limited to forward-secret AEAD suites, which is also what HTTP/2 demands. */
#define TLS12_CIPHERS "ECDHE+AESGCM:ECDHE+CHACHA20"
/* With no time server, a certificate made a moment ago may seem to be from the future. */
#define CLOCK_SLACK_S 600

static _Thread_local struct identity identity;

static int fail_tls(struct error *err, const char *what)
{
	const char *reason = ERR_reason_error_string(ERR_peek_error());

	return fail(err, ERR_INVALID, "%s: %s", what, reason ? reason : "unknown cause");
}

static int choose_protocol(UNUSED SSL *ssl, const unsigned char **out, unsigned char *out_len,
			   const unsigned char *offered, unsigned offered_len, UNUSED void *arg)
{
	static const unsigned char ours[] = "\x02h2\x08http/1.1";
	unsigned char *chosen;

	if (SSL_select_next_proto(&chosen, out_len, ours, sizeof(ours) - 1, offered, offered_len) !=
	    OPENSSL_NPN_NEGOTIATED)
		return SSL_TLSEXT_ERR_NOACK;
	*out = chosen;
	return SSL_TLSEXT_ERR_OK;
}

/* Without this, OpenSSL would look for a terminal to ask on. */
static int no_passphrase(UNUSED char *out, UNUSED int size, UNUSED int writing, UNUSED void *arg)
{
	return -1;
}

static int count_certificates(const char *pem)
{
	int count = 0;

	for (; (pem = strstr(pem, "BEGIN CERTIFICATE-")); pem++)
		count++;
	return count;
}

static int use_chain(SSL_CTX *tls, const char *pem, struct error *err)
{
	BIO *text = BIO_new_mem_buf(pem, -1);
	X509 *certificate = PEM_read_bio_X509(text, NULL, no_passphrase, NULL);
	bool sound = certificate && SSL_CTX_use_certificate(tls, certificate);
	int unread = count_certificates(pem) - 1;

	X509_free(certificate);
	while (sound && (certificate = PEM_read_bio_X509(text, NULL, no_passphrase, NULL))) {
		sound = SSL_CTX_add1_chain_cert(tls, certificate);
		X509_free(certificate);
		unread--;
	}
	BIO_free(text);
	if (!sound || ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE)
		return fail_tls(err, "the certificate is not a usable PEM chain");
	ERR_clear_error();
	/* OpenSSL takes such a certificate for a comment, and clients would lack a link. */
	if (unread > 0)
		return fail(err, ERR_INVALID,
			    "a certificate of the chain is indented, or its first line is damaged");
	return 0;
}

static int use_key(SSL_CTX *tls, const char *pem, struct error *err)
{
	BIO *text = BIO_new_mem_buf(pem, -1);
	EVP_PKEY *key = PEM_read_bio_PrivateKey(text, NULL, no_passphrase, NULL);
	bool matches = key && X509_check_private_key(SSL_CTX_get0_certificate(tls), key) &&
		       SSL_CTX_use_PrivateKey(tls, key);

	BIO_free(text);
	if (!key)
		return fail(err, ERR_INVALID, "the key is not an unencrypted PEM private key");
	EVP_PKEY_free(key);
	return matches ? 0 : fail(err, ERR_INVALID, "the key does not match the first certificate");
}

static void configure(SSL_CTX *tls)
{
	SSL_CTX_set_options(tls, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET |
					 SSL_OP_IGNORE_UNEXPECTED_EOF);
	SSL_CTX_set_mode(tls, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
				      SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
	SSL_CTX_set_read_ahead(tls, 1);
	/* No resumption: clients keep their connections, and a ticket key would be one more secret.
	 */
	SSL_CTX_set_session_cache_mode(tls, SSL_SESS_CACHE_OFF);
	SSL_CTX_set_num_tickets(tls, 0);
	SSL_CTX_set_alpn_select_cb(tls, choose_protocol, NULL);
}

static SSL_CTX *context_new(const char *chain_pem, const char *key_pem, struct error *err)
{
	SSL_CTX *tls = SSL_CTX_new(TLS_server_method());
	int result;

	ERR_clear_error();
	if (!tls || !SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION) ||
	    !SSL_CTX_set_cipher_list(tls, TLS12_CIPHERS))
		result = fail_tls(err, "set up TLS");
	else
		result = use_chain(tls, chain_pem, err) < 0 ? -1 : use_key(tls, key_pem, err);
	ERR_clear_error();
	if (result < 0) {
		SSL_CTX_free(tls);
		return NULL;
	}
	configure(tls);
	return tls;
}

const struct identity *identity_get(void)
{
	return &identity;
}

int identity_set(const struct control_reply *reply, const char *chain_pem, const char *key_pem,
		 const char *ca_pem, struct error *err)
{
	SSL_CTX *tls = context_new(chain_pem, key_pem, err);

	if (!tls)
		return -1;
	identity_clear();
	identity.tls = tls;
	identity.ca_pem = xstrdup(ca_pem);
	TEXT_COPY(identity.domain, reply->identity.domain);
	TEXT_COPY(identity.node_id, reply->identity.node_id);
	return 0;
}

void identity_clear(void)
{
	SSL_CTX_free(identity.tls);
	free(identity.ca_pem);
	identity = (struct identity){ 0 };
}

int identity_check(const char *chain_pem, const char *key_pem, struct error *err)
{
	SSL_CTX *tls = context_new(chain_pem, key_pem, err);
	time_t soon = time(NULL) + CLOCK_SLACK_S;
	const X509 *leaf;
	int result = 0;

	if (!tls)
		return -1;
	leaf = SSL_CTX_get0_certificate(tls);
	if (X509_cmp_current_time(X509_get0_notAfter(leaf)) <= 0)
		result = fail(err, ERR_INVALID, "the certificate has expired");
	else if (X509_cmp_time(X509_get0_notBefore(leaf), &soon) >= 0)
		result = fail(err, ERR_INVALID,
			      "the certificate is not valid yet, by the appliance's clock");
	SSL_CTX_free(tls);
	return result;
}
