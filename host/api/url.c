/*
 * url.c - matching and percent-decoding.
 * Trusts: patterns, never targets.
 */
#include "url.h"

#include <ctype.h>
#include <openssl/crypto.h>
#include <string.h>

bool url_match(const char *pattern, const char *target, struct url_params *params)
{
	size_t count = 0;

	*params = (struct url_params){ 0 };
	while (*pattern) {
		size_t len = 1;

		if (*pattern == '*')
			return strchr("/?", *target) != NULL;
		if (*pattern == ':' && count < URL_PARAMS_MAX) {
			len = strcspn(target, "/?");
			params->part[count].at = target;
			params->part[count++].len = len;
			pattern += strcspn(pattern, "/");
		} else if (*pattern++ != *target) {
			return false;
		}
		if (len == 0)
			return false;
		target += len;
	}
	return *target == '\0' || *target == '?';
}

/* The byte that "%XY" stands for, or -1. */
static int unescape(const char *at, size_t left)
{
	int high = left < 3 ? -1 : OPENSSL_hexchar2int((unsigned char)at[1]);
	int low = left < 3 ? -1 : OPENSSL_hexchar2int((unsigned char)at[2]);

	return high < 0 || low < 0 ? -1 : high << 4 | low;
}

char *url_decode(const char *text, size_t len, bool is_query, struct error *err)
{
	char *decoded = xcalloc(len + 1, 1), *to = decoded;

	for (size_t i = 0; i < len; i++) {
		int byte = is_query && text[i] == '+' ? ' ' : (unsigned char)text[i];

		if (byte == '%') {
			byte = unescape(text + i, len - i);
			i += 2;
		}
		if (byte <= 0) {
			free(decoded);
			error_set(err, ERR_INVALID, "the URL has %s",
				  byte ? "a malformed percent escape" : "a NUL byte");
			return NULL;
		}
		*to++ = (char)byte;
	}
	return decoded;
}

static int add_parameter(const char *text, size_t len, struct pairs *out, struct error *err)
{
	size_t name_len = strcspn(text, "=&"), skipped = MIN(name_len + 1, len);
	AUTO_FREE char *name = url_decode(text, name_len, true, err);
	AUTO_FREE char *value = url_decode(text + skipped, len - skipped, true, err);

	if (!name || !value)
		return -1;
	pairs_add(out, name, value);
	return 0;
}

void url_encode(struct buf *out, const char *text)
{
	for (const unsigned char *at = (const unsigned char *)text; *at; at++)
		if (isalnum(*at) || strchr("-._", *at))
			buf_u8(out, *at);
		else
			buf_printf(out, "%%%02X", *at);
}

int url_parse_query(const char *query, struct pairs *out, struct error *err)
{
	while (*(query += strspn(query, "&"))) {
		size_t len = strcspn(query, "&");

		if (add_parameter(query, len, out, err) < 0)
			return -1;
		query += len;
	}
	return 0;
}
