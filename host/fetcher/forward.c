/*
 * forward.c - every call blocks: the supervisor ends a fetcher that takes too long.
 * Runs in: fetcher. Trusts: the supervisor, and no server.
 */
#include "forward.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/sockios.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>

#include "lib/audit_control.h"
#include "lib/fetcher_protocol.h"
#include "lib/file.h"
#include "lib/message.h"
#include "trust.h"

#define PRIORITY (13 * 8 + 6) /* log audit, informational */
/* Under TLS 1.3, a server refuses a client's certificate only after the handshake has ended. */
#define VERDICT_MS 1000
#define DRAIN_POLL_MS 10

void forward_frame(const char *log, const char *own_address, struct reader lines, struct buf *out)
{
	static struct audit_line line;
	struct error ignored;

	for (struct reader bytes; audit_line_next(&lines, &bytes);) {
		AUTO_FREE char *message = NULL;

		if (audit_line_parse(bytes, &line, &ignored) < 0)
			continue;
		message = xasprintf("<%d>1 %s %s redoubt - %s - %.*s", PRIORITY, line.time,
				    own_address, log, (int)bytes.left, (const char *)bytes.at);
		buf_printf(out, "%zu %s", strlen(message), message);
	}
}

static int fail_tls(const SSL *tls, struct error *err)
{
	const long verdict = tls ? SSL_get_verify_result(tls) : X509_V_OK;
	const char *reason = ERR_reason_error_string(ERR_peek_last_error());

	if (verdict != X509_V_OK)
		return fail(err, ERR_UNAVAILABLE, "its certificate is not trusted: %s",
			    X509_verify_cert_error_string(verdict));
	return fail(err, ERR_UNAVAILABLE, "TLS: %s", reason ? reason : "the connection has ended");
}

static bool use_certificate(SSL_CTX *context, const struct syslog_entry *entry)
{
	BIO *chain = BIO_new_mem_buf(entry->certificate, -1),
	    *pem = BIO_new_mem_buf(entry->key, -1);
	X509 *leaf = PEM_read_bio_X509(chain, NULL, NULL, NULL);
	EVP_PKEY *key = PEM_read_bio_PrivateKey(pem, NULL, NULL, (char[]){ "" });
	const bool is_sound =
		SSL_CTX_use_certificate(context, leaf) && SSL_CTX_use_PrivateKey(context, key);

	for (X509 *issuer; is_sound && (issuer = PEM_read_bio_X509(chain, NULL, NULL, NULL));)
		SSL_CTX_add0_chain_cert(context, issuer);
	EVP_PKEY_free(key);
	X509_free(leaf);
	BIO_free(pem);
	BIO_free(chain);
	return is_sound;
}

static SSL *prepare(const struct syslog_entry *entry, struct error *err)
{
	X509_STORE *roots = trust_new(entry->ca, err);
	SSL_CTX *context = roots ? SSL_CTX_new(TLS_client_method()) : NULL;
	SSL *tls = NULL;

	if (context && SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) &&
	    (!*entry->key || use_certificate(context, entry))) {
		SSL_CTX_set1_cert_store(context, roots);
		SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
		SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF);
		SSL_CTX_clear_mode(context, SSL_MODE_AUTO_RETRY);
		tls = SSL_new(context);
	}
	if (roots && !tls)
		fail_tls(NULL, err);
	SSL_CTX_free(context);
	X509_STORE_free(roots);
	return tls;
}

/* A server sends nothing but tickets, and its reason for hanging up. */
static int listen_for(SSL *tls, int wait_ms, struct error *err)
{
	struct pollfd server = { .fd = SSL_get_fd(tls), .events = POLLIN };
	char ignored[256];

	while (poll(&server, 1, wait_ms) > 0) {
		const int len = SSL_read(tls, ignored, sizeof(ignored));

		if (len <= 0 && SSL_get_error(tls, len) != SSL_ERROR_WANT_READ)
			return fail_tls(tls, err);
	}
	return 0;
}

static int shake_hands(SSL *tls, const char *host, int fd, struct error *err)
{
	AUTO_FREE char *name = xstrdup(host);
	uint32_t address;

	ERR_clear_error();
	if (!SSL_set_fd(tls, fd) || !SSL_set1_host(tls, name) ||
	    (!policy_parse_address(name, &address) && !SSL_set_tlsext_host_name(tls, name)) ||
	    SSL_connect(tls) != 1)
		return fail_tls(tls, err);
	return listen_for(tls, VERDICT_MS, err);
}

static int send_page(SSL *tls, struct reader page, struct error *err)
{
	const enum audit_log log = reader_u8(&page);
	char own_address[INET_ADDRSTRLEN];
	AUTO_BUF struct buf messages = { 0 };
	struct sockaddr_in own = { 0 };
	int queued;

	getsockname(SSL_get_fd(tls), (struct sockaddr *)&own, &(socklen_t){ sizeof(own) });
	inet_ntop(AF_INET, &own.sin_addr, own_address, sizeof(own_address));
	forward_frame(audit_log_name(log), own_address, page, &messages);
	if (listen_for(tls, 0, err) < 0) {
		struct pollfd server = { .fd = SSL_get_fd(tls) };

		/* A socket that is closed with bytes unread sends a reset, which poll() reports. */
		if ((SSL_get_shutdown(tls) & SSL_RECEIVED_SHUTDOWN) && poll(&server, 1, 0) == 0)
			err->kind = FETCHER_HUNG_UP;
		return -1;
	}
	if (messages.len && SSL_write(tls, messages.data, (int)messages.len) <= 0)
		return fail_tls(tls, err);
	while (ioctl(SSL_get_fd(tls), SIOCOUTQ, &queued) == 0 && queued)
		if (listen_for(tls, DRAIN_POLL_MS, err) < 0)
			return -1;
	return 0;
}

static struct reader await(int *fd)
{
	static uint8_t message[1 + AUDIT_PAGE_MAX];
	ssize_t len;

	do {
		poll(&(struct pollfd){ .fd = FETCHER_FD_LINK, .events = POLLIN }, 1, -1);
		len = message_receive(FETCHER_FD_LINK, message, sizeof(message), fd);
	} while (len < 0 && errno == EAGAIN);
	if (len <= 0)
		_exit(EXIT_SUCCESS);
	return reader_of(message, (size_t)len);
}

static bool answer(int result, const struct error *err)
{
	const struct fetcher_reply reply = { result < 0 ? *err : (struct error){ 0 } };

	return fd_write(FETCHER_FD_LINK, &reply, sizeof(reply)) == 0 && result == 0;
}

void forward_run(const struct syslog_entry *entry)
{
	struct error err;
	SSL *tls = prepare(entry, &err);
	int server = -1, result;

	await(&server);
	result = tls ? shake_hands(tls, entry->host, server, &err) : -1;
	while (answer(result, &err))
		result = send_page(tls, await(NULL), &err);
	SSL_free(tls);
}
