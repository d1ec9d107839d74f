/*
 * connection.h - a TCP connection to the server, under verified TLS if its URL says https.
 * One thread uses a connection at a time. The program must ignore SIGPIPE.
 */
#pragma once

#include <openssl/ssl.h>
#include <sys/types.h>

#include "url.h"

struct connection {
	int fd; /* non-blocking; -1 when closed */
	SSL *ssl;
	short wants; /* the poll events that the last CONNECTION_AGAIN waits for */
};

#define CONNECTION_AGAIN (-2)

/* Trusts the certificates in `ca_file` alone, or the system's if it is NULL. */
SSL_CTX *connection_trust(const char *ca_file, struct error *err);
/* Trusts only what the caller adds. */
SSL_CTX *connection_trust_nobody(struct error *err);

int connection_open(struct connection *conn, const struct url *url, SSL_CTX *trust,
		    struct error *err);
void connection_close(struct connection *conn);

/* These never block. They give a count (0: the peer has finished), -1 or CONNECTION_AGAIN. */
ssize_t connection_read(struct connection *conn, void *bytes, size_t size, struct error *err);
ssize_t connection_write(struct connection *conn, const void *bytes, size_t len, struct error *err);
/* Tells the peer that nothing more will be written. Gives 0, -1 or CONNECTION_AGAIN. */
ssize_t connection_finish(struct connection *conn, struct error *err);

/* Follows a CONNECTION_AGAIN. A `timeout_s` of 0 is no limit. */
int connection_wait(const struct connection *conn, unsigned timeout_s, struct error *err);
