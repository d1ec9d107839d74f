/*
 * exchange_fuzz.c - inspected HTTP, between queues with no sockets. All that a server gets is read
 * again as a server would: it must be whole requests that the rules allow, with the secret only
 * where it is bound. The answers of an upstream proxy are read here too.
 *
 *   O  u8 host, u8 is TLS    open a connection; nothing else but U happens before this
 *   g  bytes                 the guest sends
 *   s  bytes                 the server sends
 *   G, S                     one or the other ends
 *   U  u8 kind, bytes        an upstream proxy answers, a byte at a time
 */
#include "lib/test.h"

#include "common/target.h"
#include "exchange.h"
#include "rules.h"
#include "tls.h"
#include "upstream.h"

static struct destination to = { .address = 0x08080808, .port = 443 };
static struct stream guest, server;
static struct exchange exchange;
static struct http heard; /* by the server */
static SSL *ssl;
static enum exchange_outcome outcome;

static bool may_hold_secret(const char *header)
{
	return guest.ssl && strcmp(to.name, MIRROR) != 0 &&
	       (strcasecmp(header, "authorization") == 0 || strcasecmp(header, "cookie") == 0);
}

static void check_head(void)
{
	const char *host = http_single(&heard, "host"), *path = http_line(&heard);

	assert_non_null(host);
	assert_int_equal(strncasecmp(host, to.name, strlen(to.name)), 0);
	PAIRS_EACH(header, &heard.headers)
		assert_true(!strstr(header.value, SECRET_VALUE) || may_hold_secret(header.name));
	if (strcmp(to.name, MIRROR) != 0)
		return;
	assert_true(heard.parser.method == HTTP_GET || heard.parser.method == HTTP_HEAD);
	assert_false(http_is_chunked(&heard) || heard.parser.content_length);
	assert_int_equal(strncmp(path, "/simple", strlen("/simple")), 0);
	assert_null(memmem(path, strcspn(path, "?#"), "/../", strlen("/../")));
}

static void read_as_server(void)
{
	ssize_t len;

	do {
		const bool had_head = heard.has_head;

		assert_ok(len = http_read(&heard, &server.out, &err));
		buf_consume(&server.out, (size_t)len);
		if (heard.has_head && !had_head)
			check_head();
		if (heard.is_whole)
			http_begin(&heard, HTTP_REQUEST);
	} while (len || server.out.len);
}

static void open_exchange(struct reader args)
{
	static const char *const hosts[] = { MIRROR, "a" OPEN_SUFFIX, "ruled" OPEN_SUFFIX };

	TEXT_COPY(to.name, hosts[reader_u8(&args) % ARRAY_LEN(hosts)]);
	guest.ssl = reader_u8(&args) ? ssl : NULL;
	exchange_open(&exchange, &to, &guest, &server);
	http_begin(&heard, HTTP_REQUEST);
}

static void negotiate(struct reader args)
{
	const uint8_t kind = reader_u8(&args);
	const struct policy_proxy proxy = { kind & 1 ? POLICY_PROXY_HTTP : POLICY_PROXY_SOCKS5,
					    .user = kind & 2 ? "user" : "",
					    .password = "password" };
	const struct destination by_name = { .name = MIRROR }, by_address = { .address = 1 };
	struct upstream upstream = { 0 };
	struct stream stream = { 0 };

	while (upstream_step(&upstream, &proxy, kind & 4 ? &by_name : &by_address, &stream, &err) ==
	       0) {
		assert_false(stream.ended);
		assert_in_range(stream.out.len, 1, 256);
		stream.ended = !args.left;
		if (args.left)
			buf_u8(&stream.in, reader_u8(&args));
	}
	upstream_free(&upstream);
	stream_close(&stream);
}

static void step(uint8_t op, struct reader args)
{
	struct stream *from = op == 'g' || op == 'G' ? &guest : &server;

	if (op == 'U')
		negotiate(args);
	if (op == 'O' && !exchange.to)
		open_exchange(args);
	if (!exchange.to || outcome > EXCHANGE_MOVED)
		return;
	/* A guest that knows the secret could put it anywhere. */
	if (op == 'g' && memchr(args.at, SECRET_VALUE[strlen(SECRET_VALUE) - 1], args.left))
		return;
	if ((op == 'g' || op == 's') && !from->ended)
		buf_add(&from->in, args.at, args.left);
	from->ended |= op == 'G' || op == 'S';
	do {
		outcome = exchange_step(&exchange);
		read_as_server();
		buf_free(&guest.out);
	} while (outcome == EXCHANGE_MOVED);
}

static void setup(void)
{
	to.guest = rules_setup();
	assert_ok(tls_configure("", "", "", &err));
	assert_non_null(ssl = tls_new_client(MIRROR, "", &err));
}

static void end(void)
{
	exchange_close(&exchange);
	exchange = (struct exchange){ 0 };
	http_free(&heard);
	guest.ssl = NULL;
	stream_close(&guest);
	stream_close(&server);
	outcome = EXCHANGE_WAITING;
}

const struct target target = { setup, .step = step, .end = end };
