/*
 * url.c - parses a base URL and percent-encodes text.
 * Runs in: redoubt. Trusts: nothing; what it accepts can stand in a request's head as it is.
 */
#include "url.h"

#include <string.h>
#include <strings.h>

#include "text.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define UNRESERVED ALPHANUMERIC "-._~"

static bool made_of(const char *text, const char *characters)
{
	return text[strspn(text, characters)] == '\0';
}

static int parse_authority(struct url *url, struct error *err)
{
	AUTO_FREE char *copy = xstrdup(url->authority);
	bool bracketed = copy[0] == '[';
	char *rest = copy + bracketed;
	const char *host = strsep(&rest, bracketed ? "]" : ":");
	uint64_t port = url->tls ? 443 : 80;

	if (!*host || !made_of(host, bracketed ? "0123456789abcdefABCDEF:." : UNRESERVED) ||
	    (bracketed && (!rest || (*rest && *rest != ':'))) || !TEXT_COPY(url->host, host))
		return fail(err, ERR_INVALID, "the URL has no valid host");
	if (bracketed)
		rest = *rest ? rest + 1 : NULL;
	if (rest && text_number(rest, 1, UINT16_MAX, &port, err) < 0)
		return fail_wrap(err, "the URL's port");
	url->port = (uint16_t)port;
	return 0;
}

int url_parse(const char *text, struct url *url, struct error *err)
{
	const char *authority, *path;
	size_t len;

	*url = (struct url){ .tls = strncasecmp(text, "https://", 8) == 0 };
	if (!url->tls && strncasecmp(text, "http://", 7) != 0)
		return fail(err, ERR_INVALID, "the URL must start with https:// or http://");
	authority = text + (url->tls ? 8 : 7);
	path = strchrnul(authority, '/');
	if ((size_t)(path - authority) >= sizeof(url->authority) || !TEXT_COPY(url->prefix, path))
		return fail(err, ERR_INVALID, "the URL is too long");
	if (!made_of(path, UNRESERVED "/%"))
		return fail(err, ERR_INVALID, "the URL has a query or an unescaped character");
	memcpy(url->authority, authority, (size_t)(path - authority));
	for (len = strlen(url->prefix); len && url->prefix[len - 1] == '/'; len--)
		url->prefix[len - 1] = '\0';
	return parse_authority(url, err);
}

char *url_escape(const char *text)
{
	AUTO_BUF struct buf out = { 0 };

	for (; *text; text++) {
		if (strchr(UNRESERVED, *text))
			buf_add(&out, text, 1);
		else
			buf_printf(&out, "%%%02X", (unsigned char)*text);
	}
	return text_of(&out);
}

void url_add_parameter(struct buf *target, const char *name, const char *value)
{
	AUTO_FREE char *escaped = value ? url_escape(value) : NULL;
	const bool has_query = target->len && memchr(target->data, '?', target->len);

	if (escaped)
		buf_printf(target, "%c%s=%s", has_query ? '&' : '?', name, escaped);
}
