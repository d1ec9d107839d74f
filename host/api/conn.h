/*
 * conn.h - a client's connection, plain or TLS, as two buffers of plain bytes.
 */
#pragma once

#include <openssl/ssl.h>

#include "admission.h"
#include "lib/buf.h"
#include "lib/loop.h"
#include "task.h"

struct conn;

/* A version of HTTP. It wakes the connection's task to be served again. */
struct protocol {
	void (*open)(struct conn *conn);
	/* Takes what it can from `in`, and adds to `out` while conn_has_room(). */
	void (*serve)(struct conn *conn);
	void (*close)(struct conn *conn);
};

extern const struct protocol http1_protocol, http2_protocol;

struct conn {
	struct buf in, out;
	bool ended; /* nothing more will be added to `in` */
	bool is_tunnel; /* set by the protocol: the client's end of stream is only a half-close */
	void *session; /* the protocol's */
	struct peer peer;
	SSL *ssl; /* NULL if plain */
	struct task task;
	struct error *refusal; /* if over a limit: what to answer before closing */

	const struct protocol *protocol; /* NULL until the handshake is over */
	int fd;
	struct watch watch;
	struct timer timer;
	bool readable, hung_up, tls_needs_write;
	bool shutting, shut, finishing, aborted;
};

/* Takes `fd`, which must be non-blocking. `tls` is NULL for plain HTTP. */
void conn_open(int fd, struct peer peer, SSL_CTX *tls);

bool conn_has_room(const struct conn *conn);
/* A connection with no open request is closed after a while. */
void conn_set_idle(struct conn *conn, bool idle);

/* For serve(). Sends what is in `out`, then the end of the stream. */
void conn_shutdown(struct conn *conn);
/* As conn_shutdown(), and then closes. The protocol is served no more. */
void conn_finish(struct conn *conn);
/* Closes at once, in a way that TLS does not take for a clean end. */
void conn_abort(struct conn *conn);
