/*
 * web.h - requests on behalf of one registry's entry: only to its hosts, and with its trust.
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

/* A sink that keeps a body whole. */
struct collector {
	struct sink sink;
	struct buf *out;
	size_t max;
};

struct collector web_collector(struct buf *out, size_t max);

/* What an error says that an administrator can do. */
struct web_advice {
	const char *other_host, *untrusted, *no_tls;
};

/* Zero it, but for the first two. It takes over any `trust` that is given in place of the entry's.
 */
struct web {
	const struct registry_entry *entry;
	const struct web_advice *advice;
	CURL *curl;
	X509_STORE *trust;
};

struct web_request {
	const char *url, *accept;
	/* Neither follows a redirect to another scheme, host or port. */
	bool logs_in; /* with the entry's username and password */
	const char *token;
	const char *form; /* already encoded. It makes a POST, which follows no redirect */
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
int web_ask(struct web *web, const struct web_request *request, struct web_reply *reply,
	    struct error *err);
void web_reply_free(struct web_reply *reply);
#define AUTO_REPLY __attribute__((cleanup(web_reply_free)))
void web_close(struct web *web);

/* Whether it is fit to be a request's `token`. */
bool web_is_token(const char *token);

static inline bool web_is_success(long status)
{
	return status == 200 || status == 206;
}
