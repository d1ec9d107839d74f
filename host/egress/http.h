/*
 * http.h - one HTTP/1 message as llhttp reads it: first the head, whole; then the body, in pieces.
 */
#pragma once

#include <llhttp.h>

#include "api/pairs.h"
#include "lib/error.h"

#define HTTP_HEAD_MAX (64 * KIB)

struct http {
	llhttp_t parser;
	struct buf
		line; /* a request's target or a reply's reason; a string once the head is whole */
	struct pairs headers;
	bool bodiless; /* set it for a reply to HEAD or CONNECT */
	bool has_head, is_whole;
	bool keeps_alive;
	struct buf *body; /* if not NULL: where the body goes, in chunks if it came in chunks */
	size_t head_len;
};

/* `http` is zeroed, or has held a message before. */
void http_begin(struct http *http, llhttp_type_t type);
void http_free(struct http *http);
#define AUTO_HTTP __attribute__((cleanup(http_free)))

/* Reads up to the end of the head, or from there to the end. Gives how much of `in` it took. */
ssize_t http_read(struct http *http, const struct buf *in, struct error *err);
/* The input has ended. Gives whether that makes the message whole. */
bool http_finish(struct http *http);

static inline const char *http_line(const struct http *http)
{
	return (const char *)http->line.data;
}

static inline const char *http_method(const struct http *http)
{
	return llhttp_method_name(http->parser.method);
}

static inline bool http_is_chunked(const struct http *http)
{
	return http->parser.flags & F_CHUNKED;
}

/* The value of a header that comes just once, or NULL. */
const char *http_single(const struct http *http, const char *name);
/* Whether the header says where a message goes, or where it ends. */
bool http_is_framing(const char *name);
/* Writes the headers and the empty line. */
void http_write_headers(struct buf *out, const struct pairs *headers);
/* Writes a reply of our own, the connection's last. */
void http_write_refusal(struct buf *out, llhttp_status_t status, const char *cause, bool bodiless);

/* To CGI and its heirs, X_Key and X.Key are the header X-Key. */
char http_fold(char character);
bool http_is_alike(const char *name, const char *other);
