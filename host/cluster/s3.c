/*
 * s3.c - PUT, GET, DELETE and ListObjectsV2, with the bucket in the path. No object is over 9 MiB,
 * so none needs a multipart upload, and every request can simply be made again.
 * Runs in: cluster. Trusts: the store with nothing but keeping what it was given.
 */
#include "s3.h"

#include <string.h>

#include "envelope.h"
#include "web.h"

#define TRIES 4
#define FIRST_PAUSE_MS 250
#define EMPTY_PAGES_MAX 1000
#define TIMEOUT_S 100
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-/"
#define CODE_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

struct store {
	const char *url, *bucket;
	uint8_t secret[OBJECT_KEY_LEN];
	struct exchange exchange;
	CURL *curl;
};

/* What follows the next <tag>, or NULL. Nothing that is read here can hold an entity. */
static const char *after_tag(const char *xml, const char *tag)
{
	const char *at = strstr(xml, tag);

	return at ? at + strlen(tag) : NULL;
}

/* These refusals last until someone acts. */
static const char *remedy(const struct exchange *exchange)
{
	if (exchange->status == 401 || exchange->status == 403)
		return "; check the access key, its secret and its rights, and this node's clock";
	if (strstr((const char *)exchange->reply.data, "<Code>NoSuchBucket<"))
		return "; check the bucket's name, or make it";
	return "";
}

static int refuse(const struct exchange *exchange, struct error *err)
{
	const char *code = after_tag((const char *)exchange->reply.data, "<Code>");

	return fail(err, ERR_UNAVAILABLE, "S3 answered %ld %.*s%s", exchange->status,
		    code ? (int)MIN(strspn(code, CODE_CHARACTERS), 60) : 0, code ? code : "",
		    remedy(exchange));
}

/* S3 asks for a pause with 503, and says 400 of a connection that stalled. */
static bool is_transient(const struct exchange *exchange)
{
	return exchange->status >= 500 || exchange->status == 408 || exchange->status == 429 ||
	       strstr((const char *)exchange->reply.data, "<Code>RequestTimeout<");
}

static int request(struct store *store, const char *method, const char *rest, struct reader body,
		   struct error *err)
{
	AUTO_FREE char *url = xasprintf("%s/%s%s", store->url, store->bucket, rest);
	struct exchange *exchange = &store->exchange;

	exchange->method = method;
	exchange->url = url;
	exchange->body = body;
	for (unsigned try = 0;; try++) {
		const int result = web_perform(store->curl, exchange, err);

		if (result == 0 && exchange->status / 100 == 2)
			return 0;
		if (result < 0)
			error_wrap(err, "S3 is out of reach");
		else
			refuse(exchange, err);
		if (try == TRIES - 1 || (result == 0 && !is_transient(exchange)))
			return -1;
		usleep((FIRST_PAUSE_MS << try) * 1000U);
	}
}

/* The signature is of the query as it is encoded, so all that can be must be. */
static void add_value(struct buf *query, const char *name, const char *value)
{
	char *encoded = curl_easy_escape(NULL, value, 0);

	buf_printf(query, "%c%s=%s", query->len ? '&' : '?', name, encoded ? encoded : "");
	curl_free(encoded);
}

static char *list_query(const char *after, const char *token)
{
	AUTO_FREE char *prefix = xasprintf("%s/", setup.cluster);
	AUTO_FREE char *start = xasprintf("%s%s", prefix, after);
	AUTO_BUF struct buf query = { 0 };

	if (token)
		add_value(&query, "continuation-token", token);
	add_value(&query, "list-type", "2");
	add_value(&query, "prefix", prefix);
	if (!token)
		add_value(&query, "start-after", start);
	return xmemdup(query.data, query.len);
}

static void take_names(const char *page, const char *after, struct buf *names)
{
	AUTO_FREE char *tag = xasprintf("<Key>%s/", setup.cluster);

	for (const char *at = page; (at = after_tag(at, tag));) {
		const size_t len = strspn(at, NAME_CHARACTERS);
		AUTO_FREE char *name = xmemdup(at, len);

		if (at[len] == '<' && len < OBJECT_NAME_SIZE && strcmp(name, after) > 0)
			buf_text(names, name);
	}
}

/* A page may have no names, and not be the last. */
static int list(struct store *store, const char *after, struct buf *names, struct error *err)
{
	AUTO_FREE char *token = NULL;

	for (int pages = 0; pages < EMPTY_PAGES_MAX; pages++) {
		AUTO_FREE char *query = list_query(after, token);
		const char *page, *next;

		if (request(store, "GET", query, reader_of(NULL, 0), err) < 0)
			return -1;
		page = (const char *)store->exchange.reply.data;
		take_names(page, after, names);
		next = after_tag(page, "<NextContinuationToken>");
		if (names->len || !next || !strstr(page, "<IsTruncated>true<"))
			return 0;
		free(token);
		token = xmemdup(next, strcspn(next, "<"));
	}
	return fail(err, ERR_UNAVAILABLE, "S3 gave %d empty pages of a list", EMPTY_PAGES_MAX);
}

static int carry_out(struct store *store, struct reader asked, struct buf *answer,
		     struct error *err)
{
	const uint8_t op = reader_u8(&asked);
	const char *name = reader_text(&asked);
	AUTO_FREE char *path = xasprintf("/%s/%s", setup.cluster, name);
	AUTO_BUF struct buf sealed = { 0 };

	if (asked.bad || name[strspn(name, NAME_CHARACTERS)])
		return fail(err, ERR_INTERNAL, "a request for an object is malformed");
	if (op == OBJECT_LIST)
		return list(store, name, answer, err);
	if (op == OBJECT_PUT && envelope_seal(store->secret, path, asked, &sealed, err) < 0)
		return -1;
	if (request(store,
		    op == OBJECT_PUT   ? "PUT"
		    : op == OBJECT_GET ? "GET"
				       : "DELETE",
		    path, buf_reader(&sealed), err) < 0)
		return op == OBJECT_DELETE && store->exchange.status == 404 ? 0 : -1;
	if (op != OBJECT_GET)
		return 0;
	return envelope_open(store->secret, path, buf_reader(&store->exchange.reply), answer, err);
}

void s3_serve(int fd, struct reader first)
{
	struct store store = { .exchange = { .timeout_s = TIMEOUT_S, .reply_max = ENVELOPE_MAX },
			       .curl = curl_easy_init() };
	AUTO_BUF struct buf asked = { 0 };
	struct error err;

	store.url = reader_text(&first);
	store.bucket = reader_text(&first);
	store.exchange.region = reader_text(&first);
	store.exchange.key_id = reader_text(&first);
	store.exchange.secret = reader_text(&first);
	store.exchange.tls = (struct identity){ reader_text(&first), "", "" };
	reader_copy(&first, store.secret, sizeof(store.secret));
	if (reader_done(&first))
		cluster_send(fd, reader_of(NULL, 0), &err);
	while (reader_done(&first) && cluster_receive(fd, &asked, &err) == 0) {
		AUTO_BUF struct buf answer = { 0 };

		if (carry_out(&store, buf_reader(&asked), &answer, &err) < 0)
			cluster_send_error(fd, &err);
		else
			cluster_send(fd, buf_reader(&answer), &err);
	}
	buf_free(&store.exchange.reply);
	curl_easy_cleanup(store.curl);
}
