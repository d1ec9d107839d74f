/*
 * url.h - a server's address, and the escaping of text that goes into a request's target.
 */
#pragma once

#include "lib/buf.h"
#include "lib/error.h"

struct url {
	bool tls;
	char host[256]; /* an IPv6 address comes without its brackets */
	uint16_t port;
	char authority[272]; /* as written, for the Host header */
	char prefix[256]; /* a path that every target starts with; no trailing slash */
};

/* Accepts http[s]://HOST[:PORT][/PREFIX]. */
int url_parse(const char *text, struct url *url, struct error *err);

/* Gives `text` as one path segment or query value. The caller frees it. */
char *url_escape(const char *text);
/* Appends ?NAME=VALUE to a target, or &NAME=VALUE if it has a query. Nothing if `value` is NULL. */
void url_add_parameter(struct buf *target, const char *name, const char *value);
