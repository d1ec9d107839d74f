/*
 * trust.c - TLS 1.3, where each end shows its certificate and the CA that issued it.
 * Runs in: cluster. Trusts: a CA by its digest alone.
 *
 * A node that has been removed can no longer read of that in etcd. So whoever dials gives, as the
 * server's name, a revision at which it was a member. If a roll that is no older lacks it, it is
 * refused as revoked; a roll that is older only says that it is unknown.
 */
#include "trust.h"

#include <inttypes.h>
#include <openssl/err.h>
#include <string.h>

#include "lib/policy.h"

#define CHAIN_LEN_MAX (4 * KIB)

static SSL_CTX *tls;

static struct {
	uint64_t revision, member_revision;
	struct buf digests;
} roll;

static int compare_digests(const void *a, const void *b)
{
	return memcmp(a, b, SHA256_DIGEST_LENGTH);
}

static size_t count_listed(void)
{
	return roll.digests.len / SHA256_DIGEST_LENGTH;
}

static bool is_listed(const uint8_t *digest)
{
	return count_listed() && bsearch(digest, roll.digests.data, count_listed(),
					 SHA256_DIGEST_LENGTH, compare_digests);
}

void trust_set_roll(uint64_t revision, uint64_t member_revision, struct reader digests)
{
	roll.revision = revision;
	roll.member_revision = member_revision;
	buf_free(&roll.digests);
	buf_add(&roll.digests, digests.at, digests.left);
	if (count_listed())
		qsort(roll.digests.data, count_listed(), SHA256_DIGEST_LENGTH, compare_digests);
}

bool trust_has_lapsed(const struct party *party)
{
	return party->is_known && !is_listed(party->ca);
}

static bool take_digest(X509 *certificate, uint8_t *digest)
{
	BIO *pem = BIO_new(BIO_s_mem());
	char *text = NULL;
	const long len =
		pem && PEM_write_bio_X509(pem, certificate) ? BIO_get_mem_data(pem, &text) : 0;
	const bool is_taken = len > 0 && SHA256((const uint8_t *)text, (size_t)len, digest);

	BIO_free(pem);
	return is_taken;
}

static bool was_removed(const SSL *ssl)
{
	const char *name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
	const uint64_t revision = name && *name == 'r' ? strtoull(name + 1, NULL, 10) : 0;

	return SSL_is_server(ssl) && revision && revision <= roll.revision;
}

static int verify(X509_STORE_CTX *context, UNUSED void *unused)
{
	SSL *ssl = X509_STORE_CTX_get_ex_data(context, SSL_get_ex_data_X509_STORE_CTX_idx());
	STACK_OF(X509) *shown = X509_STORE_CTX_get0_untrusted(context), *trusted;
	X509 *ca = sk_X509_value(shown, sk_X509_num(shown) - 1);
	struct party *party = SSL_get_app_data(ssl);

	X509_STORE_CTX_set_error(context, X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN);
	if (!ca || !take_digest(ca, party->ca))
		return 0;
	if (!is_listed(party->ca)) {
		if (was_removed(ssl))
			X509_STORE_CTX_set_error(context, X509_V_ERR_CERT_REVOKED);
		return 0;
	}
	X509_STORE_CTX_set_error(context, X509_V_OK);
	trusted = sk_X509_new_null();
	X509_STORE_CTX_set0_trusted_stack(context, trusted);
	party->is_known = sk_X509_push(trusted, ca) > 0 && X509_verify_cert(context) == 1;
	sk_X509_free(trusted);
	return party->is_known;
}

SSL *trust_begin(uint32_t address, struct party *party)
{
	AUTO_FREE char *name = xasprintf("r%" PRIu64, roll.member_revision);
	char text[POLICY_ADDRESS_SIZE];
	SSL *ssl = SSL_new(tls);

	*party = (struct party){ 0 };
	policy_format_address(address, text);
	if (!ssl || !SSL_set_app_data(ssl, party) ||
	    (address && (!X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), text) ||
			 !SSL_set_tlsext_host_name(ssl, name)))) {
		SSL_free(ssl);
		return NULL;
	}
	(address ? SSL_set_connect_state : SSL_set_accept_state)(ssl);
	return ssl;
}

/* An alert that comes before the far end has proved itself could be anyone's. */
int trust_explain(const SSL *ssl, bool has_shaken_hands, struct error *err)
{
	const long verdict = SSL_get_verify_result(ssl);
	const int reason = ERR_GET_REASON(ERR_peek_last_error());

	if (verdict != X509_V_OK)
		return fail(err, ERR_UNAVAILABLE, "its certificate is not a member's: %s",
			    X509_verify_cert_error_string(verdict));
	if (reason == SSL_R_SSLV3_ALERT_CERTIFICATE_REVOKED && has_shaken_hands)
		return fail(err, ERR_FORBIDDEN, "this node has been removed from the cluster");
	if (reason == SSL_R_TLSV1_ALERT_UNKNOWN_CA)
		return fail(err, ERR_UNAVAILABLE, "it has not heard of this node");
	return 0;
}

static X509 *read_certificate(const char *pem)
{
	BIO *in = BIO_new_mem_buf(pem, -1);
	X509 *certificate = PEM_read_bio_X509(in, NULL, NULL, NULL);

	BIO_free(in);
	return certificate;
}

int trust_setup(const struct identity *own, struct error *err)
{
	X509 *ca = read_certificate(own->ca), *leaf = read_certificate(own->certificate);
	BIO *in = BIO_new_mem_buf(own->key, -1);
	EVP_PKEY *key = PEM_read_bio_PrivateKey(in, NULL, NULL, NULL);
	bool is_sound;

	SSL_CTX_free(tls);
	tls = SSL_CTX_new(TLS_method());
	is_sound = tls && ca && leaf && key && SSL_CTX_set_min_proto_version(tls, TLS1_3_VERSION) &&
		   SSL_CTX_use_cert_and_key(tls, leaf, key, NULL, 1) &&
		   SSL_CTX_add1_chain_cert(tls, ca);
	X509_free(ca);
	X509_free(leaf);
	EVP_PKEY_free(key);
	BIO_free(in);
	if (!is_sound)
		return fail(err, ERR_INTERNAL, "the node's certificate cannot be used");
	SSL_CTX_set_verify(tls, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
	SSL_CTX_set_cert_verify_callback(tls, verify, NULL);
	SSL_CTX_set_max_cert_list(tls, CHAIN_LEN_MAX);
	SSL_CTX_set_num_tickets(tls, 0);
	SSL_CTX_set_session_cache_mode(tls, SSL_SESS_CACHE_OFF);
	SSL_CTX_set_mode(tls, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
				      SSL_MODE_RELEASE_BUFFERS);
	return 0;
}
