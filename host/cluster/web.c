/*
 * web.c - libcurl, with names looked up here, since the C library would read files for that.
 * Runs in: cluster. Trusts: no server. It follows no redirect.
 */
#include "web.h"

#include <arpa/inet.h>
#include <pthread.h>
#include <string.h>

#include "egress/dns.h"
#include "fetcher/lookup.h"
#include "lib/clock.h"
#include "lib/cluster_protocol.h"
#include "lib/log.h"
#include "lib/policy.h"

#define CONNECT_MS 4000L
#define STALL_S 30L
#define NAMES_KEPT 8
#define NAME_LIFE_MS 30000

static struct {
	pthread_mutex_t lock;
	uint32_t resolvers[POLICY_RESOLVERS_MAX];
	struct known_name {
		char name[256];
		struct fetcher_addresses found;
		uint64_t due_ms;
	} known[NAMES_KEPT];
} names = { .lock = PTHREAD_MUTEX_INITIALIZER };

/* Held through a lookup, which has the resolvers' descriptors to itself. */
static pthread_mutex_t lookup_lock = PTHREAD_MUTEX_INITIALIZER;

void web_set_resolvers(struct reader addresses)
{
	pthread_mutex_lock(&names.lock);
	for (size_t i = 0; i < POLICY_RESOLVERS_MAX; i++)
		names.resolvers[i] = reader_u32(&addresses);
	pthread_mutex_unlock(&names.lock);
}

/* One that is not there gets a socket that leads nowhere, so that no other takes its number. */
static void connect_resolvers(void)
{
	pthread_mutex_lock(&names.lock);
	for (int i = 0; i < POLICY_RESOLVERS_MAX; i++) {
		const struct sockaddr_in to = { .sin_family = AF_INET,
						.sin_port = htons(DNS_PORT),
						.sin_addr = { htonl(names.resolvers[i]) } };
		AUTO_FD int fd = socket(AF_INET, SOCK_DGRAM, 0);

		if (fd < 0)
			continue;
		if (names.resolvers[i])
			(void)!connect(fd, (const struct sockaddr *)&to, sizeof(to));
		dup2(fd, CLUSTER_FD_RESOLVERS + i);
	}
	pthread_mutex_unlock(&names.lock);
}

/* While the resolvers are silent, a name keeps the addresses that it had. */
static struct fetcher_addresses look_up(const char *name)
{
	struct known_name *entry = names.known;
	struct fetcher_addresses found;

	pthread_mutex_lock(&lookup_lock);
	for (size_t i = 0; i < NAMES_KEPT && strcmp(entry->name, name) != 0; i++)
		if (strcmp(names.known[i].name, name) == 0 || names.known[i].due_ms < entry->due_ms)
			entry = &names.known[i];
	if (strcmp(entry->name, name) != 0) {
		*entry = (struct known_name){ 0 };
		TEXT_COPY(entry->name, name);
	}
	if (entry->due_ms <= clock_mono_ms()) {
		connect_resolvers();
		lookup_run(name, CLUSTER_FD_RESOLVERS, LOOKUP_ROUND_MS, &found);
		if (found.count || !entry->found.count)
			entry->found = found;
		entry->due_ms = clock_mono_ms() + (entry->found.count ? NAME_LIFE_MS : 0);
	}
	found = entry->found;
	pthread_mutex_unlock(&lookup_lock);
	return found;
}

/* Gives an entry for CURLOPT_RESOLVE, unless the URL has an address. */
static int resolve(const char *url, struct buf *entry, struct error *err)
{
	CURLU *parts = curl_url();
	char *host = NULL, *port = NULL;
	struct fetcher_addresses found = { 0 };
	struct in_addr address;
	int result = 0;

	if (curl_url_set(parts, CURLUPART_URL, url, CURLU_DISALLOW_USER) ||
	    curl_url_get(parts, CURLUPART_HOST, &host, 0) ||
	    curl_url_get(parts, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT)) {
		result = fail(err, ERR_INVALID, "the URL is malformed");
	} else if (inet_pton(AF_INET, host, &address) != 1) {
		found = look_up(host);
		buf_printf(entry, "%s:%s", host, port);
		if (!found.count)
			result = fail(err, ERR_UNAVAILABLE, "look up %.80s: %s", host,
				      found.error.text);
	}
	for (uint32_t i = 0; i < found.count; i++) {
		char text[POLICY_ADDRESS_SIZE];

		policy_format_address(found.list[i], text);
		buf_printf(entry, "%c%s", i ? ',' : ':', text);
	}
	buf_u8(entry, 0);
	curl_free(host);
	curl_free(port);
	curl_url_cleanup(parts);
	return result;
}

static size_t on_body(char *bytes, UNUSED size_t one, size_t len, void *context)
{
	struct exchange *exchange = context;

	if (len > exchange->reply_max - exchange->reply.len)
		return CURL_WRITEFUNC_ERROR;
	buf_add(&exchange->reply, bytes, len);
	return len;
}

static int on_tick(void *context, UNUSED curl_off_t a, UNUSED curl_off_t b, UNUSED curl_off_t c,
		   UNUSED curl_off_t d)
{
	struct exchange *exchange = context;

	return !exchange->goes_on(exchange);
}

/* libcurl would name the protocol, and the filter allows only each type's own. */
static curl_socket_t open_socket(UNUSED void *context, UNUSED curlsocktype purpose,
				 struct curl_sockaddr *address)
{
	return socket(AF_INET, address->socktype, 0);
}

#define OPTION(name, value)                                                    \
	do {                                                                   \
		if (curl_easy_setopt(curl, CURLOPT_##name, value) != CURLE_OK) \
			log_fatal("libcurl refuses " #name);                   \
	} while (0)

static struct curl_blob blob_of(const char *text)
{
	return (struct curl_blob){ (void *)(uintptr_t)text, strlen(text), CURL_BLOB_NOCOPY };
}

static void set_credentials(CURL *curl, const struct exchange *exchange)
{
	struct curl_blob ca = blob_of(*exchange->tls.ca ? exchange->tls.ca : setup.roots);
	struct curl_blob certificate = blob_of(exchange->tls.certificate);
	struct curl_blob key = blob_of(exchange->tls.key);
	AUTO_FREE char *scope =
		exchange->region ? xasprintf("aws:amz:%s:s3", exchange->region) : NULL;

	OPTION(SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
	OPTION(CAINFO_BLOB, &ca);
	if (certificate.len) {
		OPTION(SSLCERT_BLOB, &certificate);
		OPTION(SSLKEY_BLOB, &key);
	}
	if (scope) {
		OPTION(AWS_SIGV4, scope);
		OPTION(USERNAME, exchange->key_id);
		OPTION(PASSWORD, exchange->secret);
	}
}

static void set_request(CURL *curl, struct exchange *exchange)
{
	OPTION(URL, exchange->url);
	OPTION(PROXY, "");
	OPTION(NOSIGNAL, 1L);
	OPTION(OPENSOCKETFUNCTION, open_socket);
	OPTION(IPRESOLVE, (long)CURL_IPRESOLVE_V4);
	OPTION(USERAGENT, "redoubt/" REDOUBT_VERSION);
	OPTION(CONNECTTIMEOUT_MS, CONNECT_MS);
	OPTION(TIMEOUT, exchange->timeout_s);
	OPTION(TCP_KEEPALIVE, 1L);
	OPTION(TCP_KEEPIDLE, 10L);
	OPTION(TCP_KEEPINTVL, 2L);
	OPTION(WRITEFUNCTION, on_body);
	OPTION(WRITEDATA, exchange);
	OPTION(CUSTOMREQUEST, exchange->method);
	if (exchange->body.left) {
		OPTION(POSTFIELDSIZE_LARGE, (curl_off_t)exchange->body.left);
		OPTION(POSTFIELDS, exchange->body.at);
	}
	if (exchange->goes_on) {
		OPTION(NOPROGRESS, 0L);
		OPTION(XFERINFOFUNCTION, on_tick);
		OPTION(XFERINFODATA, exchange);
	} else {
		OPTION(LOW_SPEED_LIMIT, 1L);
		OPTION(LOW_SPEED_TIME, STALL_S);
	}
}

int web_perform(CURL *curl, struct exchange *exchange, struct error *err)
{
	static char no_wait[] = "Expect:", type[] = "Content-Type: application/octet-stream";
	struct curl_slist own = { (char *)(uintptr_t)exchange->header, NULL };
	struct curl_slist second = { type, exchange->header ? &own : NULL };
	struct curl_slist headers = { no_wait, &second }, known = { 0 };
	AUTO_BUF struct buf address = { 0 };
	char detail[CURL_ERROR_SIZE] = "";
	long sent = 0;
	CURLcode code;

	buf_free(&exchange->reply);
	exchange->status = 0;
	exchange->was_sent = false;
	if (resolve(exchange->url, &address, err) < 0)
		return -1;
	known.data = (char *)address.data;
	set_request(curl, exchange);
	set_credentials(curl, exchange);
	OPTION(HTTPHEADER, &headers);
	OPTION(RESOLVE, *known.data ? &known : NULL);
	OPTION(ERRORBUFFER, detail);
	code = curl_easy_perform(curl);
	curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &exchange->status);
	curl_easy_getinfo(curl, CURLINFO_REQUEST_SIZE, &sent);
	curl_easy_reset(curl);
	exchange->was_sent = sent > 0;
	*(char *)buf_reserve(&exchange->reply, 1) = '\0';
	if (code == CURLE_OK)
		return 0;
	return fail(err, code == CURLE_WRITE_ERROR ? ERR_EXHAUSTED : ERR_UNAVAILABLE, "%s",
		    code == CURLE_WRITE_ERROR ? "its reply is too large"
		    : *detail		      ? detail
					      : curl_easy_strerror(code));
}
