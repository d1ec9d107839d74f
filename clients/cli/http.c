/*
 * http.c - writes requests, and reads replies through llhttp.
 * Runs in: redoubt. Trusts: nothing in a reply; its head is bounded, and its body by the caller.
 */
#include "http.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "text.h"

#define TIMEOUT_S 120
#define HEADER_MAX (16 * KIB)
#define READ_SIZE (16 * KIB) /* one TLS record */

static int collect(struct buf *to, const char *at, size_t len)
{
	buf_add(to, at, len);
	return to->len > HEADER_MAX ? -1 : 0;
}

static int on_field(llhttp_t *parser, const char *at, size_t len)
{
	return collect(&CONTAINER_OF(parser, struct http, parser)->field, at, len);
}

static int on_value(llhttp_t *parser, const char *at, size_t len)
{
	return collect(&CONTAINER_OF(parser, struct http, parser)->value, at, len);
}

static int on_header(llhttp_t *parser)
{
	struct http *http = CONTAINER_OF(parser, struct http, parser);
	AUTO_FREE char *field = text_of(&http->field);
	AUTO_FREE char *value = text_of(&http->value);

	buf_free(&http->field);
	buf_free(&http->value);
	if (strcasecmp(field, "X-Next-Token") == 0 && !TEXT_COPY(http->next_token, value))
		return -1;
	return 0;
}

static int on_head(llhttp_t *parser)
{
	if (parser->status_code >= HTTP_STATUS_OK ||
	    parser->status_code == HTTP_STATUS_SWITCHING_PROTOCOLS)
		CONTAINER_OF(parser, struct http, parser)->status = parser->status_code;
	return 0;
}

static int on_body(llhttp_t *parser, const char *at, size_t len)
{
	buf_add(&CONTAINER_OF(parser, struct http, parser)->body, at, len);
	return 0;
}

/* Stops the parser after the final reply, while it still knows if the connection can be kept. */
static int on_end(llhttp_t *parser)
{
	struct http *http = CONTAINER_OF(parser, struct http, parser);

	http->done = http->status != 0;
	return http->done ? HPE_PAUSED : 0;
}

static const llhttp_settings_t callbacks = {
	.on_header_field = on_field,
	.on_header_value = on_value,
	.on_header_value_complete = on_header,
	.on_headers_complete = on_head,
	.on_body = on_body,
	.on_message_complete = on_end,
};

void http_open(struct http *http, const struct url *url, SSL_CTX *trust)
{
	*http = (struct http){ .url = url, .trust = trust, .conn.fd = -1 };
}

static void free_buffers(struct http *http)
{
	buf_free(&http->out);
	buf_free(&http->field);
	buf_free(&http->value);
	buf_free(&http->body);
}

void http_close(struct http *http)
{
	connection_close(&http->conn);
	free_buffers(http);
}

int http_connect(struct http *http, struct error *err)
{
	return http->conn.fd < 0 ? connection_open(&http->conn, http->url, http->trust, err) : 0;
}

/* An idle connection that is readable has been closed by the server. */
static bool reusable(const struct http *http)
{
	struct pollfd idle = { .fd = http->conn.fd, .events = POLLIN };

	if (!http->used)
		return true;
	return http->done && !http->send_failed && llhttp_should_keep_alive(&http->parser) &&
	       poll(&idle, 1, 0) == 0;
}

void http_begin(struct http *http, const char *method, const char *target)
{
	if (!reusable(http))
		connection_close(&http->conn);
	free_buffers(http);
	*http = (struct http){ .url = http->url,
			       .trust = http->trust,
			       .conn = http->conn,
			       .timeout_s = TIMEOUT_S,
			       .used = true,
			       .head_open = true };
	llhttp_init(&http->parser, HTTP_RESPONSE, &callbacks);
	buf_printf(&http->out, "%s %s%s HTTP/1.1\r\nHost: %s\r\nUser-Agent: redoubt\r\n", method,
		   http->url->prefix, target, http->url->authority);
}

void http_header(struct http *http, const char *name, const char *fmt, ...)
{
	char value[HEADER_MAX];
	va_list args;
	int len;

	va_start(args, fmt);
	len = vsnprintf(value, sizeof(value), fmt, args);
	va_end(args);
	if (len < 0 || (size_t)len >= sizeof(value) || strpbrk(value, "\r\n"))
		http->bad_header = true;
	else
		buf_printf(&http->out, "%s: %s\r\n", name, value);
}

static int end_head(struct http *http, struct error *err)
{
	buf_printf(&http->out, "\r\n");
	http->head_open = false;
	if (http->bad_header)
		return fail(err, ERR_INVALID, "a header is too long or holds a line break");
	return http_connect(http, err);
}

/* A server that refuses a request may stop reading it, so a failed write still awaits a reply. */
static int flush(struct http *http, struct error *err)
{
	while (http->out.len && !http->send_failed) {
		ssize_t sent = connection_write(&http->conn, http->out.data, http->out.len, err);

		if (sent > 0)
			buf_consume(&http->out, (size_t)sent);
		else if (sent != CONNECTION_AGAIN)
			http->send_failed = true;
		else if (connection_wait(&http->conn, http->timeout_s, err) < 0)
			return fail_wrap(err, "write to %s", http->url->authority);
	}
	return http->send_failed;
}

int http_send(struct http *http, const void *body, size_t len, struct error *err)
{
	if (len)
		http_header(http, "Content-Length", "%zu", len);
	if (end_head(http, err) < 0)
		return -1;
	buf_add(&http->out, body, len);
	return flush(http, err) < 0 ? -1 : 0;
}

static int parse(struct http *http, const char *bytes, size_t len, struct error *err)
{
	llhttp_errno_t code =
		len ? llhttp_execute(&http->parser, bytes, len) : llhttp_finish(&http->parser);

	if (!len && !http->done)
		return fail(err, ERR_UNAVAILABLE, "the connection closed before the reply ended");
	if (code != HPE_OK && !http->done)
		return fail(err, ERR_INVALID, "the reply is not valid HTTP: %s",
			    llhttp_errno_name(code));
	if (len && http->status == HTTP_STATUS_SWITCHING_PROTOCOLS) {
		const char *rest = llhttp_get_error_pos(&http->parser);

		buf_add(&http->body, rest, (size_t)(bytes + len - rest));
	}
	return 0;
}

static int receive(struct http *http, struct error *err)
{
	char bytes[READ_SIZE];
	ssize_t len;

	while ((len = connection_read(&http->conn, bytes, sizeof(bytes), err)) == CONNECTION_AGAIN)
		if (connection_wait(&http->conn, http->timeout_s, err) < 0)
			break;
	if (len < 0 || parse(http, bytes, (size_t)len, err) < 0)
		return fail_wrap(err, "read from %s", http->url->authority);
	return 0;
}

/* Spares sending the rest of a body that has been refused. */
static bool is_refused(struct http *http)
{
	char bytes[READ_SIZE];
	struct error ignored; /* http_await() meets it again */
	const ssize_t len = connection_read(&http->conn, bytes, sizeof(bytes), &ignored);

	if (len > 0)
		parse(http, bytes, (size_t)len, &ignored);
	return http->status >= HTTP_STATUS_BAD_REQUEST;
}

int http_send_chunk(struct http *http, const void *bytes, size_t len, struct error *err)
{
	if (http->head_open) {
		http_header(http, "Transfer-Encoding", "chunked");
		if (end_head(http, err) < 0)
			return -1;
	}
	http->send_failed |= is_refused(http);
	buf_printf(&http->out, "%zx\r\n", len);
	buf_add(&http->out, bytes, len);
	buf_printf(&http->out, "\r\n");
	return flush(http, err);
}

int http_send_part(struct http *http, const void *bytes, size_t len, struct error *err)
{
	if (http->head_open && end_head(http, err) < 0)
		return -1;
	http->send_failed |= is_refused(http);
	buf_add(&http->out, bytes, len);
	return flush(http, err);
}

int http_await(struct http *http, struct error *err)
{
	while (!http->status)
		if (receive(http, err) < 0)
			return -1;
	return 0;
}

int http_read(struct http *http, struct error *err)
{
	size_t before = http->body.len;

	while (http->body.len == before && !http->done)
		if (receive(http, err) < 0)
			return -1;
	return http->body.len > before;
}

int http_read_all(struct http *http, size_t max, struct error *err)
{
	int more = 1;

	while (more > 0 && http->body.len <= max)
		more = http_read(http, err);
	if (more > 0)
		return fail(err, ERR_EXHAUSTED, "the reply is longer than %zu bytes", max);
	return more;
}
