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
