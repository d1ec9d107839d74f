/*
 * tls.c - OpenSSL's contexts: one toward guests, one toward servers, and one that only reads.
 */
#include "tls.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <string.h>

#include "authority.h"

#define HELLO_MAX (32 * KIB)

static SSL_CTX *toward_guests, *toward_servers, *for_hellos;
static char *root_pem, *ca_pem;
/* Reading the public roots takes long, and a team whose TLS is never opened has no use for them. */
static bool have_read_roots;

static int choose_protocol(UNUSED SSL *ssl, const unsigned char **out, unsigned char *out_len,
			   const unsigned char *offered, unsigned offered_len, UNUSED void *arg)
{
	static const unsigned char ours[] = "\x08http/1.1\x08http/1.0";
	unsigned char *chosen;

	if (SSL_select_next_proto(&chosen, out_len, ours, sizeof(ours) - 1, offered, offered_len) !=
	    OPENSSL_NPN_NEGOTIATED)
		return SSL_TLSEXT_ERR_ALERT_FATAL;
	*out = chosen;
	return SSL_TLSEXT_ERR_OK;
}

static size_t read_length(struct reader *r)
{
	size_t high = reader_u8(r);

	return high << 8 | reader_u8(r);
}

/* OpenSSL gives the extension's body as it is. It must hold one name and nothing else. */
static bool read_server_name(struct reader r, char name[TLS_NAME_SIZE])
{
	size_t list_len = read_length(&r);
	uint8_t type = reader_u8(&r);
	size_t len = read_length(&r);

	if (list_len != len + 3 || type != TLSEXT_NAMETYPE_host_name || len >= TLS_NAME_SIZE)
		return false;
	reader_copy(&r, name, len);
	name[len] = '\0';
	return reader_done(&r) && strlen(name) == len;
}

/* Stops the handshake here, since it has shown all that is wanted of it. */
static int on_hello(SSL *ssl, UNUSED int *alert, UNUSED void *arg)
{
	struct tls_hello *hello = SSL_get_app_data(ssl);
	const unsigned char *body;
	size_t len;

	if (SSL_client_hello_get0_ext(ssl, TLSEXT_TYPE_server_name, &body, &len) &&
	    !read_server_name(reader_of(body, len), hello->name))
		return SSL_CLIENT_HELLO_ERROR;
	return SSL_CLIENT_HELLO_RETRY;
}

static SSL_CTX *context_new(const SSL_METHOD *method)
{
	SSL_CTX *context = SSL_CTX_new(method);

	if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION)) {
		SSL_CTX_free(context);
		return NULL;
	}
	/* Many servers close with no alert. HTTP's own framing shows whether a reply is whole. */
	SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET |
					     SSL_OP_IGNORE_UNEXPECTED_EOF);
	SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE |
					  SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
					  SSL_MODE_NO_AUTO_CHAIN);
	SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
	SSL_CTX_set_num_tickets(context, 0);
	return context;
}

int tls_configure(const char *certificate, const char *key, const char *roots, struct error *err)
{
	if (ca_pem && strcmp(ca_pem, certificate) == 0 && strcmp(root_pem, roots) == 0)
		return 0;
	tls_close();
	toward_guests = context_new(TLS_server_method());
	toward_servers = context_new(TLS_client_method());
	for_hellos = context_new(TLS_server_method());
	if (!toward_guests || !toward_servers || !for_hellos)
		return fail(err, ERR_INTERNAL, "OpenSSL cannot make a context");
	SSL_CTX_set_alpn_select_cb(toward_guests, choose_protocol, NULL);
	SSL_CTX_set_verify(toward_servers, SSL_VERIFY_PEER, NULL);
	SSL_CTX_set_client_hello_cb(for_hellos, on_hello, NULL);
	root_pem = xstrdup(roots);
	ca_pem = xstrdup(certificate);
	return *certificate ? authority_open(certificate, key, err) : 0;
}

void tls_close(void)
{
	SSL_CTX_free(toward_guests);
	SSL_CTX_free(toward_servers);
	SSL_CTX_free(for_hellos);
	free(root_pem);
	free(ca_pem);
	toward_guests = toward_servers = for_hellos = NULL;
	root_pem = ca_pem = NULL;
	have_read_roots = false;
	authority_close();
}

bool tls_is_current(const SSL *ssl)
{
	return SSL_get_SSL_CTX(ssl) == (SSL_is_server(ssl) ? toward_guests : toward_servers);
}

static void read_roots(X509_STORE *store, const char *roots)
{
	BIO *text = BIO_new_mem_buf(roots, -1);

	for (X509 *root; (root = PEM_read_bio_X509(text, NULL, NULL, NULL)); X509_free(root))
		X509_STORE_add_cert(store, root);
	BIO_free(text);
	ERR_clear_error();
}

static bool use_roots(SSL *ssl, const char *roots)
{
	X509_STORE *store = *roots ? X509_STORE_new() : NULL;

	/* A site may name its issuing CA and leave out the root above it. */
	X509_VERIFY_PARAM_set_flags(SSL_get0_param(ssl), X509_V_FLAG_PARTIAL_CHAIN);
	if (store) {
		read_roots(store, roots);
		return SSL_set0_verify_cert_store(ssl, store);
	}
	if (!have_read_roots)
		read_roots(SSL_CTX_get_cert_store(toward_servers), root_pem);
	have_read_roots = true;
	return !*roots;
}

static SSL *give_up(SSL *ssl, struct error *err)
{
	SSL_free(ssl);
	ERR_clear_error();
	fail(err, ERR_INTERNAL, "OpenSSL cannot set up a connection");
	return NULL;
}

SSL *tls_new_server(const char *host, struct error *err)
{
	X509 *certificate;
	EVP_PKEY *key;
	SSL *ssl;

	if (authority_issue(host, &certificate, &key, err) < 0)
		return NULL;
	ssl = SSL_new(toward_guests);
	if (!ssl || SSL_use_cert_and_key(ssl, certificate, key, NULL, 1) != 1)
		return give_up(ssl, err);
	SSL_set_accept_state(ssl);
	return ssl;
}

static bool expect_host(SSL *ssl, const char *host)
{
	AUTO_FREE char *name = xstrdup(host);
	X509_VERIFY_PARAM *check = SSL_get0_param(ssl);
	struct in_addr address;

	if (inet_pton(AF_INET, host, &address) == 1)
		return X509_VERIFY_PARAM_set1_ip_asc(check, host);
	X509_VERIFY_PARAM_set_hostflags(check, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
	/* To OpenSSL an empty name means any, and one that starts with a dot means any below it. */
	return *host && *host != '.' && X509_VERIFY_PARAM_set1_host(check, host, 0) &&
	       SSL_set_tlsext_host_name(ssl, name);
}

SSL *tls_new_client(const char *host, const char *roots, struct error *err)
{
	SSL *ssl = SSL_new(toward_servers);

	if (!ssl || !expect_host(ssl, host) || !use_roots(ssl, roots))
		return give_up(ssl, err);
	SSL_set_connect_state(ssl);
	return ssl;
}

int tls_read_hello(const struct buf *bytes, struct tls_hello *hello)
{
	SSL *ssl = SSL_new(for_hellos);
	BIO *in = BIO_new_mem_buf(bytes->data, (int)MIN(bytes->len, HELLO_MAX));
	int cause = SSL_ERROR_SSL;

	*hello = (struct tls_hello){ 0 };
	if (ssl && in) {
		BIO_set_mem_eof_return(in, -1);
		SSL_set_bio(ssl, in, BIO_new(BIO_s_null()));
		SSL_set_app_data(ssl, hello);
		cause = SSL_get_error(ssl, SSL_accept(ssl));
	} else {
		BIO_free(in);
	}
	SSL_free(ssl);
	ERR_clear_error();
	if (cause == SSL_ERROR_WANT_CLIENT_HELLO_CB)
		return 1;
	return cause == SSL_ERROR_WANT_READ && bytes->len < HELLO_MAX ? 0 : -1;
}

void tls_add_alert(struct buf *out, int description)
{
	const uint8_t record[] = { SSL3_RT_ALERT, 3, 3, 0, 2, SSL3_AL_FATAL, (uint8_t)description };

	buf_add(out, record, sizeof(record));
}
