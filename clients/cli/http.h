/*
 * http.h - a blocking HTTP/1.1 client that streams bodies both ways and keeps its connection.
 *
 * A call is http_begin(), any number of http_header(), then either http_send() or a run of
 * http_send_chunk(); then http_await() and http_read(). Redirects are never followed, so a key
 * goes only to the configured server.
 */
#pragma once

#include <llhttp.h>

#include "connection.h"

struct http {
	const struct url *url;
	SSL_CTX *trust;
	struct connection conn;
	unsigned timeout_s; /* of silence; 0 is none. http_begin() resets it */

	struct buf out;
	bool used, head_open, bad_header, send_failed;

	llhttp_t parser;
	struct buf field, value;
	int status; /* 0 until the reply's head is whole */
	char next_token[512]; /* X-Next-Token, or empty */
	struct buf
		body; /* read and not yet consumed; after a 101, the new protocol's first bytes */
	bool done;
};

/* Keeps both pointers. The connection is made on first use. */
void http_open(struct http *http, const struct url *url, SSL_CTX *trust);
void http_close(struct http *http);
/* Connects now, for a caller that cares when it waits. */
int http_connect(struct http *http, struct error *err);

/* Escape whatever goes into `target` with url_escape(). */
void http_begin(struct http *http, const char *method, const char *target);
/* A value that could end the line fails the call. */
PRINTF(3) void http_header(struct http *http, const char *name, const char *fmt, ...);

/* Sends the head with the whole body, which may be empty. */
int http_send(struct http *http, const void *body, size_t len, struct error *err);
/*
 * Sends part of a body; an empty part ends it. Gives 1 if the server has stopped listening:
 * http_await() then says why.
 */
int http_send_chunk(struct http *http, const void *bytes, size_t len, struct error *err);
/* Likewise, for a body whose Content-Length header the caller has set. */
int http_send_part(struct http *http, const void *bytes, size_t len, struct error *err);

/* Reads the reply's head. */
int http_await(struct http *http, struct error *err);
/* Gives 1 after adding to http->body, and 0 at its end. A body that is cut short is an error. */
int http_read(struct http *http, struct error *err);
/* Reads to the end. More than `max` bytes is an error. */
int http_read_all(struct http *http, size_t max, struct error *err);
