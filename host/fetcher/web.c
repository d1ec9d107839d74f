/*
 * web.c - libcurl, on sockets that the supervisor has connected. It follows redirects itself, so
 * that each one is checked against the entry.
 * Runs in: fetcher. Trusts: no server.
 */
#include "web.h"

#include <ctype.h>
#include <openssl/ssl.h>
#include <string.h>

#include "lib/clock.h"
#include "lib/fetcher_protocol.h"
#include "lib/log.h"
#include "lib/policy_ranges.h"
#include "link.h"
#include "trust.h"

#define REDIRECTS_MAX 8
#define REFUSAL_MAX (16 * KIB)
#define RECEIVE_SIZE (256 * KIB)
/* For any host and port. With an address libcurl looks nothing up, and it never connects to it. */
#define NO_LOOKUP "::0.0.0.0:"

struct origin {
	bool is_plain;
	char host[AUTHORITY_SIZE];
	uint16_t port;
};

/* One request, and its reply. */
struct hop {
	struct web *web;
	struct origin origin;
	struct sink *sink;
	struct web_reply *reply;
	bool has_body;
	uint64_t unwanted; /* bytes that the sink has had already */
	uint64_t heard_ms;
	bool has_failed, is_cut; /* why a callback stopped it; the first has set `err` */
	struct error *err;
	char detail[CURL_ERROR_SIZE];
};

static char *url_part(CURLU *url, CURLUPart part)
{
	char *text = NULL, *copy;

	curl_url_get(url, part, &text, CURLU_DEFAULT_PORT);
	copy = xstrdup(text ? text : "");
	curl_free(text);
	for (char *at = copy; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	return copy;
}

static int check_origin(const struct web *web, CURLU *url, struct origin *origin, struct error *err)
{
	const struct registry_entry *entry = web->entry;
	AUTO_FREE char *scheme = url_part(url, CURLUPART_SCHEME);
	AUTO_FREE char *host = url_part(url, CURLUPART_HOST);
	AUTO_FREE char *port = url_part(url, CURLUPART_PORT);
	bool is_usual;

	origin->is_plain = strcmp(scheme, "https") != 0;
	origin->port = (uint16_t)strtoul(port, NULL, 10);
	is_usual = origin->port == (origin->is_plain ? HTTP_PORT : HTTPS_PORT);
	if (origin->is_plain && !(entry->plain_http && strcmp(scheme, "http") == 0))
		return fail(err, ERR_FORBIDDEN, "it leads to %.20s://%.80s, which is not HTTPS",
			    scheme, host);
	if (!TEXT_COPY(origin->host, host) || !registry_entry_reaches(entry, host, origin->port))
		return fail(err, ERR_FORBIDDEN, "it leads to %.80s%s%s, which %s", host,
			    is_usual ? "" : ":", is_usual ? "" : port, web->advice->other_host);
	return 0;
}

static curl_socket_t on_socket(void *context, UNUSED curlsocktype purpose,
			       UNUSED struct curl_sockaddr *address)
{
	struct hop *hop = context;
	const int fd = link_dial(hop->origin.host, hop->origin.port, hop->err);

	hop->has_failed = fd < 0;
	hop->heard_ms = clock_mono_ms();
	return fd;
}

static int on_options(UNUSED void *context, UNUSED curl_socket_t fd, UNUSED curlsocktype purpose)
{
	return CURL_SOCKOPT_ALREADY_CONNECTED;
}

/* libcurl would parse every root again for each connection. */
static CURLcode on_tls(UNUSED CURL *curl, void *tls, void *context)
{
	struct hop *hop = context;
	struct web *web = hop->web;

	if (!web->trust)
		web->trust = trust_new(web->entry->ca, hop->err);
	hop->has_failed = !web->trust;
	hop->heard_ms = clock_mono_ms();
	if (!web->trust)
		return CURLE_SSL_CACERT_BADFILE;
	SSL_CTX_set1_cert_store(tls, web->trust);
	return CURLE_OK;
}

/* libcurl's own limit would count the time for which the sink held it up. */
static int on_tick(void *context, UNUSED curl_off_t a, UNUSED curl_off_t b, UNUSED curl_off_t c,
		   UNUSED curl_off_t d)
{
	struct hop *hop = context;
	const uint32_t timeout_s = hop->web->entry->timeout_s;

	if (hop->has_failed || clock_mono_ms() - hop->heard_ms < timeout_s * 1000UL)
		return 0;
	error_set(hop->err, ERR_DEADLINE, "%.100s was silent for %u s", hop->origin.host,
		  timeout_s);
	hop->has_failed = true;
	return 1;
}

static const char *header_of(CURL *curl, const char *name, size_t index)
{
	struct curl_header *header;

	return curl_easy_header(curl, name, index, CURLH_HEADER, -1, &header) == CURLHE_OK
		       ? header->value
		       : NULL;
}

/* A server may answer a request for the rest with the whole. */
static int begin_body(struct hop *hop)
{
	AUTO_FREE char *wanted = xasprintf("bytes %lu-", hop->sink->taken);
	const char *range = header_of(hop->web->curl, "Content-Range", 0);
	curl_off_t len = -1;

	hop->has_body = true;
	curl_easy_getinfo(hop->web->curl, CURLINFO_RESPONSE_CODE, &hop->reply->status);
	hop->unwanted = hop->reply->status == 200 ? hop->sink->taken : 0;
	if (hop->reply->status == 206 &&
	    (!range || strncasecmp(range, wanted, strlen(wanted)) != 0))
		return fail(hop->err, ERR_UNAVAILABLE, "it sent another range than was asked for");
	/* An error page, say. Once a byte of it were taken, no other source could make it good. */
	curl_easy_getinfo(hop->web->curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &len);
	if (hop->reply->status == 200 && hop->sink->size && len >= 0 &&
	    (uint64_t)len != hop->sink->size)
		return fail(hop->err, ERR_INVALID, "it has %ld bytes, not the %lu of its manifest",
			    len, hop->sink->size);
	return 0;
}

static int take_body(struct hop *hop, const char *bytes, size_t len)
{
	size_t skipped;

	if (!hop->has_body && begin_body(hop) < 0)
		return -1;
	if (!web_is_success(hop->reply->status)) {
		hop->is_cut = len > REFUSAL_MAX - hop->reply->refusal.len;
		buf_add(&hop->reply->refusal, bytes, hop->is_cut ? 0 : len);
		return 0;
	}
	skipped = MIN(hop->unwanted, len);
	hop->unwanted -= skipped;
	if (skipped < len &&
	    hop->sink->take(hop->sink, bytes + skipped, len - skipped, hop->err) < 0)
		return -1;
	hop->sink->taken += len - skipped;
	return 0;
}

static size_t on_body(char *bytes, UNUSED size_t one, size_t len, void *context)
{
	struct hop *hop = context;

	hop->has_failed = take_body(hop, bytes, len) < 0;
	hop->heard_ms = clock_mono_ms();
	return hop->has_failed || hop->is_cut ? CURL_WRITEFUNC_ERROR : len;
}

#define SET(option, value)                                                       \
	do {                                                                     \
		if (curl_easy_setopt(curl, CURLOPT_##option, value) != CURLE_OK) \
			log_fatal("libcurl refuses " #option);                   \
	} while (0)

static CURL *new_handle(void)
{
	static char no_lookup[] = NO_LOOKUP;
	static struct curl_slist connect_to = { no_lookup, NULL };
	CURL *curl = curl_easy_init();

	SET(CONNECT_TO, &connect_to);
	SET(PROXY, "");
	SET(NOSIGNAL, 1L);
	SET(USERAGENT, "redoubt/" REDOUBT_VERSION);
	SET(SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
	SET(BUFFERSIZE, (long)RECEIVE_SIZE);
	SET(CONNECTTIMEOUT, 2L * REGISTRY_TIMEOUT_MAX_S); /* on_tick() comes first */
	SET(NOPROGRESS, 0L);
	SET(OPENSOCKETFUNCTION, on_socket);
	SET(SOCKOPTFUNCTION, on_options);
	SET(SSL_CTX_FUNCTION, on_tls);
	SET(XFERINFOFUNCTION, on_tick);
	SET(WRITEFUNCTION, on_body);
	return curl;
}

static void prepare(struct hop *hop, CURLU *url, const struct web_request *request)
{
	const struct registry_entry *entry = hop->web->entry;
	const char *token = hop->reply->is_elsewhere ? NULL : request->token;
	const bool logs_in = request->logs_in && !hop->reply->is_elsewhere;
	AUTO_FREE char *range = hop->sink->taken ? xasprintf("%lu-", hop->sink->taken) : NULL;
	CURL *curl = hop->web->curl;

	SET(CURLU, url);
	SET(POSTFIELDS, request->form);
	SET(POST, (long)(request->form != NULL));
	SET(RANGE, range);
	SET(HTTPAUTH, token ? CURLAUTH_BEARER : CURLAUTH_BASIC);
	SET(XOAUTH2_BEARER, token);
	SET(USERNAME, logs_in ? entry->user : NULL);
	SET(PASSWORD, logs_in ? entry->password : NULL);
	SET(ERRORBUFFER, hop->detail);
	SET(OPENSOCKETDATA, hop);
	SET(SSL_CTX_DATA, hop);
	SET(XFERINFODATA, hop);
	SET(WRITEDATA, hop);
}

static int explain(const struct hop *hop, CURLcode code)
{
	const char *detail = *hop->detail ? hop->detail : curl_easy_strerror(code);

	if (hop->has_failed)
		return -1;
	if (code == CURLE_PEER_FAILED_VERIFICATION)
		return fail(hop->err, ERR_FORBIDDEN,
			    "the certificate of %.60s is not trusted (%s): %s", hop->origin.host,
			    hop->web->advice->untrusted, detail);
	if (code == CURLE_SSL_CONNECT_ERROR)
		return fail(hop->err, ERR_UNAVAILABLE, "TLS with %.60s failed (%s): %s",
			    hop->origin.host, hop->web->advice->no_tls, detail);
	hop->reply->is_broken = code == CURLE_PARTIAL_FILE || code == CURLE_RECV_ERROR ||
				code == CURLE_SEND_ERROR || code == CURLE_GOT_NOTHING;
	return fail(hop->err, ERR_UNAVAILABLE, "%s", detail);
}

static int perform(struct hop *hop, CURLU *url, const struct web_request *request)
{
	AUTO_FREE char *accept = xasprintf("Accept: %s", request->accept);
	struct curl_slist headers = { accept, NULL };
	CURL *curl = hop->web->curl;
	CURLcode code;

	prepare(hop, url, request);
	SET(HTTPHEADER, &headers);
	hop->heard_ms = clock_mono_ms();
	code = curl_easy_perform(curl);
	SET(HTTPHEADER, NULL);
	SET(ERRORBUFFER, NULL);
	curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &hop->reply->status);
	return code == CURLE_OK || hop->is_cut ? 0 : explain(hop, code);
}

static void keep_challenges(CURL *curl, struct web_reply *reply)
{
	const char *value;

	for (size_t i = 0; reply->challenges.len < REFUSAL_MAX &&
			   (value = header_of(curl, "WWW-Authenticate", i));
	     i++)
		buf_printf(&reply->challenges, "%s,", value);
	buf_u8(&reply->challenges, '\0');
}

static int follow(struct web *web, CURLU *url, const struct web_request *request,
		  struct web_reply *reply, struct error *err)
{
	const char *next = request->url;
	struct origin first;

	for (int count = 0; count <= REDIRECTS_MAX; count++) {
		struct hop hop = { web, .sink = request->sink, .reply = reply, .err = err };

		/* Never quote one: its query may be a signature. */
		if (curl_url_set(url, CURLUPART_URL, next,
				 CURLU_DISALLOW_USER | CURLU_NON_SUPPORT_SCHEME) != CURLUE_OK)
			return fail(err, ERR_UNAVAILABLE,
				    "it leads to a URL that is malformed, or has a login");
		if (check_origin(web, url, &hop.origin, err) < 0)
			return -1;
		if (!count)
			first = hop.origin;
		reply->is_elsewhere |= first.is_plain != hop.origin.is_plain ||
				       first.port != hop.origin.port ||
				       strcmp(first.host, hop.origin.host) != 0;
		buf_free(&reply->refusal);
		if (perform(&hop, url, request) < 0)
			return -1;
		next = reply->status / 100 == 3 ? header_of(web->curl, "Location", 0) : NULL;
		if (!next || request->form) {
			keep_challenges(web->curl, reply);
			return 0;
		}
	}
	return fail(err, ERR_UNAVAILABLE, "it redirects more than %d times", REDIRECTS_MAX);
}

int web_ask(struct web *web, const struct web_request *request, struct web_reply *reply,
	    struct error *err)
{
	CURLU *url = curl_url();
	int result;

	web_reply_free(reply);
	if (!web->curl)
		web->curl = new_handle();
	result = follow(web, url, request, reply, err);
	curl_easy_setopt(web->curl, CURLOPT_CURLU, NULL);
	curl_url_cleanup(url);
	return result;
}

void web_reply_free(struct web_reply *reply)
{
	buf_free(&reply->refusal);
	buf_free(&reply->challenges);
	*reply = (struct web_reply){ 0 };
}

void web_close(struct web *web)
{
	curl_easy_cleanup(web->curl);
	X509_STORE_free(web->trust);
}

static int collect(struct sink *sink, const void *bytes, size_t len, struct error *err)
{
	struct collector *collector = CONTAINER_OF(sink, struct collector, sink);

	if (len > collector->max - collector->out->len)
		return fail(err, ERR_INVALID,
			    "it sent more than the %zu bytes that were expected at most",
			    collector->max);
	buf_add(collector->out, bytes, len);
	return 0;
}

struct collector web_collector(struct buf *out, size_t max)
{
	return (struct collector){ { .take = collect }, out, max };
}

bool web_is_token(const char *token)
{
	const char *end = token;

	while (*end > ' ' && *end <= '~')
		end++;
	return end != token && !*end;
}
