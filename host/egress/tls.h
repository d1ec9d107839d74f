/*
 * tls.h - both ends of the proxy's TLS, and what it reads from a guest's ClientHello.
 */
#pragma once

#include <openssl/ssl.h>

#include "lib/buf.h"
#include "lib/error.h"

#define TLS_NAME_SIZE 256

/* All three are PEM: the team's CA, its key, and the roots that vouch for servers. It may repeat.
 */
int tls_configure(const char *certificate, const char *key, const char *roots, struct error *err);
void tls_close(void);
/* Whether the connection was made under the present configuration. */
bool tls_is_current(const SSL *ssl);

/* A connection that answers as `host`, a checked name or an address. NULL on failure. */
SSL *tls_new_server(const char *host, struct error *err);
/*
 * A connection that completes only if the server proves to be `host`, by `roots` or, if that is
 * empty, by the configured ones. NULL on failure.
 */
SSL *tls_new_client(const char *host, const char *roots, struct error *err);

struct tls_hello {
	char name[TLS_NAME_SIZE]; /* as sent, so unchecked; empty if there is none */
};

/* Looks at a guest's first bytes: 1 for a whole ClientHello, 0 if more must come, -1 if never. */
int tls_read_hello(const struct buf *bytes, struct tls_hello *hello);
/* Appends a fatal alert, one of the SSL_AD_ values, for a guest that has had no reply yet. */
void tls_add_alert(struct buf *out, int description);
