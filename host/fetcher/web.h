/*
 * web.h - GETs on behalf of one registry's entry: only to its hosts, and with its trust.
 */
#pragma once

#include <curl/curl.h>
#include <openssl/x509_vfy.h>

#include "lib/registry_entry.h"

/* Takes the body of a success. */
struct sink {
	int (*take)(struct sink *sink, const void *bytes, size_t len, struct error *err);
	uint64_t taken; /* a request goes on from here */
	uint64_t size; /* of the whole, or 0 if that is not known */
};

/* Zero it, but for the entry. */
struct web {
	const struct registry_entry *entry;
	CURL *curl;
	X509_STORE *trust;
};

struct web_request {
	const char *url, *accept;
	/* Neither follows a redirect to another scheme, host or port. */
	bool logs_in; /* with the entry's username and password */
	const char *token;
	struct sink *sink;
};

struct web_reply {
	long status;
	bool is_elsewhere; /* it came from where a redirect led, with no credentials */
	struct buf refusal; /* the start of the body of any but a success */
	struct buf challenges; /* each WWW-Authenticate, as one list and with a NUL */
	bool is_broken; /* the failure is the connection's, so another try may work */
};

/* Gives 0 for a reply of any status, after redirects. Free `reply` even after a failure. */
int web_get(struct web *web, const struct web_request *request, struct web_reply *reply,
	    struct error *err);
void web_reply_free(struct web_reply *reply);
#define AUTO_REPLY __attribute__((cleanup(web_reply_free)))
void web_close(struct web *web);

static inline bool web_is_success(long status)
{
	return status == 200 || status == 206;
}
