/*
 * connection.c - dials the server and checks its certificate. No setting turns the check off.
 * Runs in: redoubt. Trusts: the configured CA.
 */
#include "connection.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#define CONNECT_TIMEOUT_S 30

static int fail_tls(struct error *err)
{
	unsigned long code = ERR_get_error();
	const char *reason = ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code))
						    : ERR_reason_error_string(code);

	ERR_clear_error();
	return fail(err, ERR_UNAVAILABLE, "%s", reason ? reason : "TLS failed");
}

SSL_CTX *connection_trust_nobody(struct error *err)
{
	SSL_CTX *trust;

	OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, NULL); /* other threads may be busy at exit */
	trust = SSL_CTX_new(TLS_client_method());
	if (!trust || !SSL_CTX_set_min_proto_version(trust, TLS1_2_VERSION)) {
		fail_tls(err);
		SSL_CTX_free(trust);
		return NULL;
	}
	SSL_CTX_set_verify(trust, SSL_VERIFY_PEER, NULL);
	SSL_CTX_set_mode(trust,
			 SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
	return trust;
}

SSL_CTX *connection_trust(const char *ca_file, struct error *err)
{
	SSL_CTX *trust = connection_trust_nobody(err);

	if (!trust || (ca_file ? SSL_CTX_load_verify_file(trust, ca_file)
			       : SSL_CTX_set_default_verify_paths(trust)))
		return trust;
	fail_tls(err);
	SSL_CTX_free(trust);
	return NULL;
}

int connection_wait(const struct connection *conn, unsigned timeout_s, struct error *err)
{
	struct pollfd wait = { .fd = conn->fd, .events = conn->wants };
	int ready = poll(&wait, 1, timeout_s ? (int)timeout_s * 1000 : -1);

	if (ready == 0)
		return fail(err, ERR_DEADLINE, "no answer for %u s", timeout_s);
	return ready < 0 && errno != EINTR ? fail_errno(err, "poll") : 0;
}

static int dial_address(struct connection *conn, const struct addrinfo *address, struct error *err)
{
	const int on = 1;
	int outcome = 0;

	conn->fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	conn->wants = POLLOUT;
	if (conn->fd < 0)
		return fail_errno(err, "socket");
	setsockopt(conn->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	setsockopt(conn->fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof(on));
	if (connect(conn->fd, address->ai_addr, address->ai_addrlen) < 0 && errno != EINPROGRESS)
		return fail(err, ERR_UNAVAILABLE, "%s", strerror(errno));
	if (connection_wait(conn, CONNECT_TIMEOUT_S, err) < 0)
		return -1;
	getsockopt(conn->fd, SOL_SOCKET, SO_ERROR, &outcome, &(socklen_t){ sizeof(outcome) });
	return outcome ? fail(err, ERR_UNAVAILABLE, "%s", strerror(outcome)) : 0;
}

static int dial(struct connection *conn, const struct url *url, struct error *err)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
	struct addrinfo *addresses = NULL;
	char port[8];
	int code;

	snprintf(port, sizeof(port), "%u", url->port);
	code = getaddrinfo(url->host, port, &hints, &addresses);
	if (code != 0)
		return fail(err, ERR_UNAVAILABLE, "%s", gai_strerror(code));
	for (const struct addrinfo *at = addresses; at && conn->fd < 0; at = at->ai_next)
		if (dial_address(conn, at, err) < 0)
			drop_fd(&conn->fd);
	freeaddrinfo(addresses);
	return conn->fd < 0 ? -1 : 0;
}

/* Turns the result of an SSL call into that of a connection call. */
static ssize_t tls_outcome(struct connection *conn, int result, struct error *err)
{
	switch (SSL_get_error(conn->ssl, result)) {
	case SSL_ERROR_NONE:
		return result;
	case SSL_ERROR_ZERO_RETURN:
		return 0;
	case SSL_ERROR_WANT_READ:
		conn->wants = POLLIN;
		return CONNECTION_AGAIN;
	case SSL_ERROR_WANT_WRITE:
		conn->wants = POLLOUT;
		return CONNECTION_AGAIN;
	case SSL_ERROR_SYSCALL:
		ERR_clear_error();
		return fail(err, ERR_UNAVAILABLE, "%s", strerror(errno ? errno : ECONNRESET));
	default:
		return fail_tls(err);
	}
}

static ssize_t plain_outcome(struct connection *conn, ssize_t result, short wants,
			     struct error *err)
{
	conn->wants = wants;
	if (result >= 0)
		return result;
	if (errno == EAGAIN || errno == EINTR)
		return CONNECTION_AGAIN;
	return fail(err, ERR_UNAVAILABLE, "%s", strerror(errno));
}

static bool expect_host(SSL *ssl, const char *host)
{
	AUTO_FREE char *name = xstrdup(host); /* OpenSSL's macro drops const */

	if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host))
		return true;
	SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
	return SSL_set1_host(ssl, name) && SSL_set_tlsext_host_name(ssl, name);
}

static int shake_hands(struct connection *conn, const char *host, SSL_CTX *trust, struct error *err)
{
	ssize_t result;
	long verdict;

	conn->ssl = SSL_new(trust);
	if (!conn->ssl || !SSL_set_fd(conn->ssl, conn->fd) || !expect_host(conn->ssl, host))
		return fail_tls(err);
	while ((result = tls_outcome(conn, SSL_connect(conn->ssl), err)) == CONNECTION_AGAIN)
		if (connection_wait(conn, CONNECT_TIMEOUT_S, err) < 0)
			return -1;
	verdict = SSL_get_verify_result(conn->ssl);
	if (verdict != X509_V_OK)
		return fail(err, ERR_UNAUTHENTICATED,
			    "its certificate is not trusted: %s; redoubt login pins its CA, or "
			    "SSL_CERT_FILE names it",
			    X509_verify_cert_error_string(verdict));
	if (result == 0)
		return fail(err, ERR_UNAVAILABLE, "it hung up during the TLS handshake");
	return result < 0 ? -1 : 0;
}

int connection_open(struct connection *conn, const struct url *url, SSL_CTX *trust,
		    struct error *err)
{
	*conn = (struct connection){ .fd = -1 };
	if (dial(conn, url, err) == 0 &&
	    (!url->tls || shake_hands(conn, url->host, trust, err) == 0))
		return 0;
	connection_close(conn);
	return fail_wrap(err, "connect to %s", url->authority);
}

void connection_close(struct connection *conn)
{
	SSL_free(conn->ssl);
	conn->ssl = NULL;
	drop_fd(&conn->fd);
}

ssize_t connection_read(struct connection *conn, void *bytes, size_t size, struct error *err)
{
	if (conn->ssl)
		return tls_outcome(conn, SSL_read(conn->ssl, bytes, (int)MIN(size, MIB)), err);
	return plain_outcome(conn, read(conn->fd, bytes, size), POLLIN, err);
}

ssize_t connection_write(struct connection *conn, const void *bytes, size_t len, struct error *err)
{
	ssize_t sent;

	if (conn->ssl)
		sent = tls_outcome(conn, SSL_write(conn->ssl, bytes, (int)MIN(len, MIB)), err);
	else
		sent = plain_outcome(conn, write(conn->fd, bytes, len), POLLOUT, err);
	return sent ? sent : fail(err, ERR_UNAVAILABLE, "the server hung up");
}

ssize_t connection_finish(struct connection *conn, struct error *err)
{
	int result;

	if (!conn->ssl)
		return plain_outcome(conn, shutdown(conn->fd, SHUT_WR), POLLOUT, err);
	result = SSL_shutdown(conn->ssl);
	return result >= 0 ? 0 : tls_outcome(conn, result, err);
}
