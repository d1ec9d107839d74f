/*
 * web.h - HTTP requests, which block. Any thread may make them, each on a handle of its own.
 */
#pragma once

#include <curl/curl.h>

#include "lib/error.h"
#include "setup.h"

struct exchange {
	const char *method, *url;
	const char *header; /* may be NULL */
	struct reader body;
	struct identity tls; /* with an empty CA, the public roots; the certificate may be empty */
	const char *region, *key_id, *secret; /* for S3's signature; or NULL */
	long timeout_s; /* for the whole; 0 is none */
	size_t reply_max;

	/* If given, it is called about once a second and after each part; false ends the request.
	 */
	bool (*goes_on)(struct exchange *exchange);

	/* Results. */
	long status;
	struct buf reply; /* for the caller to free; a NUL follows it */
	bool was_sent; /* the server may have acted on it, even if this failed */
};

/* Gives 0 for a reply of any status. The handle keeps its connections. */
int web_perform(CURL *curl, struct exchange *exchange, struct error *err);
/* Replaces the resolvers: a u32 for each. */
void web_set_resolvers(struct reader addresses);
