/*
 * http.c - llhttp's callbacks.
 * Trusts: llhttp's framing, in its strict mode.
 */
#include "http.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

static int on_line(llhttp_t *parser, const char *at, size_t len)
{
	buf_add(&((struct http *)parser->data)->line, at, len);
	return 0;
}

/* The three header callbacks see trailers too, which they drop. */
static int on_header_piece(llhttp_t *parser, const char *at, size_t len)
{
	struct http *http = parser->data;

	if (!http->has_head)
		pairs_append(&http->headers, at, len);
	return 0;
}

static int on_header_name_end(llhttp_t *parser)
{
	struct http *http = parser->data;

	if (!http->has_head)
		pairs_end_name(&http->headers);
	return 0;
}

static int on_header_value_end(llhttp_t *parser)
{
	struct http *http = parser->data;

	if (!http->has_head)
		pairs_end_value(&http->headers);
	return 0;
}

static int on_headers_complete(llhttp_t *parser)
{
	struct http *http = parser->data;

	buf_u8(&http->line, '\0');
	if (http->bodiless)
		parser->flags |= F_SKIPBODY;
	parser->upgrade = 0; /* that is the caller's to decide */
	http->keeps_alive = llhttp_should_keep_alive(parser);
	http->has_head = true;
	return HPE_PAUSED;
}

static int on_body(llhttp_t *parser, const char *at, size_t len)
{
	struct http *http = parser->data;

	if (!http->body || !len)
		return 0;
	if (http_is_chunked(http))
		buf_printf(http->body, "%zx\r\n", len);
	buf_add(http->body, at, len);
	if (http_is_chunked(http))
		buf_printf(http->body, "\r\n");
	return 0;
}

static int on_message_complete(llhttp_t *parser)
{
	struct http *http = parser->data;

	if (http->body && http_is_chunked(http))
		buf_printf(http->body, "0\r\n\r\n");
	http->is_whole = true;
	return HPE_PAUSED;
}

static const llhttp_settings_t callbacks = {
	.on_url = on_line,
	.on_status = on_line,
	.on_header_field = on_header_piece,
	.on_header_field_complete = on_header_name_end,
	.on_header_value = on_header_piece,
	.on_header_value_complete = on_header_value_end,
	.on_headers_complete = on_headers_complete,
	.on_body = on_body,
	.on_message_complete = on_message_complete,
};

void http_begin(struct http *http, llhttp_type_t type)
{
	http_free(http);
	llhttp_init(&http->parser, type, &callbacks);
	http->parser.data = http;
}

void http_free(struct http *http)
{
	buf_free(&http->line);
	pairs_free(&http->headers);
	*http = (struct http){ 0 };
}

ssize_t http_read(struct http *http, const struct buf *in, struct error *err)
{
	const char *bytes = in->len ? (const char *)in->data : "";
	bool in_head = !http->has_head;
	llhttp_errno_t result = llhttp_execute(&http->parser, bytes, in->len);
	size_t len = in->len;

	if (result == HPE_PAUSED) {
		len = (size_t)(llhttp_get_error_pos(&http->parser) - bytes);
		llhttp_resume(&http->parser);
	} else if (result != HPE_OK) {
		return fail(err, ERR_INVALID, "malformed HTTP: %s",
			    llhttp_get_error_reason(&http->parser));
	}
	if (in_head && (http->head_len += len) > HTTP_HEAD_MAX)
		return fail(err, ERR_INVALID, "the HTTP head is over %lu KiB", HTTP_HEAD_MAX / KIB);
	return (ssize_t)len;
}

bool http_finish(struct http *http)
{
	if (!http->is_whole)
		llhttp_finish(&http->parser);
	return http->is_whole;
}

const char *http_single(const struct http *http, const char *name)
{
	const char *value = NULL;

	PAIRS_EACH(header, &http->headers) {
		if (strcasecmp(header.name, name) != 0)
			continue;
		if (value)
			return NULL;
		value = header.value;
	}
	return value;
}

char http_fold(char character)
{
	return character == '_' || character == '.' ? '-' : (char)tolower((unsigned char)character);
}

bool http_is_alike(const char *name, const char *other)
{
	for (; *name && http_fold(*name) == http_fold(*other); name++)
		other++;
	return !*name && !*other;
}

bool http_is_framing(const char *name)
{
	static const char *const names[] = { "host", "content-length", "transfer-encoding",
					     "connection", "upgrade" };

	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		if (strcasecmp(name, names[i]) == 0)
			return true;
	return false;
}

void http_write_headers(struct buf *out, const struct pairs *headers)
{
	PAIRS_EACH(header, headers)
		buf_printf(out, "%s: %s\r\n", header.name, header.value);
	buf_printf(out, "\r\n");
}

void http_write_refusal(struct buf *out, llhttp_status_t status, const char *cause, bool bodiless)
{
	bool failed = status == HTTP_STATUS_BAD_GATEWAY;
	AUTO_FREE char *body = xasprintf(
		"Redoubt %s: %s\n",
		failed ? "could not pass this request on" : "refused this request", cause);

	buf_printf(out,
		   "HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
		   "Redoubt-Egress: %s\r\nConnection: close\r\n\r\n%s",
		   status, failed ? "Bad Gateway" : "Refused by Redoubt", strlen(body),
		   failed ? "failed" : "denied", bodiless ? "" : body);
}
