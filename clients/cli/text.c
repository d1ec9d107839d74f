/*
 * text.c - numbers, durations, base64, and text made safe for a terminal.
 * Runs in: redoubt. Trusts: none of the text.
 */
#include "text.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <locale.h>
#include <openssl/evp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>

#include "progress.h"

#define DIGITS "0123456789"

char *text_of(const struct buf *bytes)
{
	return bytes->len ? xmemdup(bytes->data, bytes->len) : xstrdup("");
}

/* Bidirectional controls, line separators and invisible formatting. */
static bool misleads(wchar_t c)
{
	return c == 0x061c || c == 0x200b || c == 0x200e || c == 0x200f ||
	       (c >= 0x2028 && c <= 0x202e) || (c >= 0x2060 && c <= 0x206f) || c == 0xfeff ||
	       (c >= 0xe0000 && c <= 0xe007f);
}

/* Appends the first character of `text`, or its escape, and gives its length in `text`. */
static size_t add_printable(struct buf *out, const char *text, size_t *columns)
{
	mbstate_t state = { 0 };
	wchar_t c = 0;
	size_t len = mbrtowc(&c, text, strnlen(text, MB_LEN_MAX), &state);
	size_t before = out->len;

	if (len > MB_LEN_MAX) {
		c = (unsigned char)*text;
		len = 1;
	} else if (wcwidth(c) >= 0 && !misleads(c)) {
		buf_add(out, text, len);
		*columns += (size_t)wcwidth(c);
		return len;
	}
	if (c == '\n' || c == '\t')
		buf_printf(out, "\\%c", c == '\n' ? 'n' : 't');
	else
		buf_printf(out, len == 1 ? "\\x%02x" : "\\u{%x}", (unsigned)c);
	*columns += out->len - before;
	return len;
}

char *text_printable(const char *text, size_t *columns)
{
	locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
	locale_t previous = uselocale(utf8);
	AUTO_BUF struct buf out = { 0 };
	size_t width = 0;

	while (*text)
		text += add_printable(&out, text, &width);
	uselocale(previous);
	if (utf8)
		freelocale(utf8);
	if (columns)
		*columns = width;
	return text_of(&out);
}

void text_report(const char *fmt, ...)
{
	AUTO_FREE char *safe = NULL;
	char line[2 * PATH_MAX];
	va_list args;

	va_start(args, fmt);
	vsnprintf(line, sizeof(line), fmt, args);
	va_end(args);
	safe = text_printable(line, NULL);
	progress_end();
	fprintf(stderr, "%s: %s\n", program_invocation_short_name, safe);
}

int text_number(const char *text, uint64_t min, uint64_t max, uint64_t *out, struct error *err)
{
	errno = 0;
	*out = strtoull(text, NULL, 10);
	if (!*text || text[strspn(text, DIGITS)] || errno || *out < min || *out > max)
		return fail(err, ERR_INVALID,
			    "\"%.40s\" is not a number from %" PRIu64 " to %" PRIu64, text, min,
			    max);
	return 0;
}

int text_duration(const char *text, uint64_t *seconds, struct error *err)
{
	static const struct {
		const char *suffix;
		uint64_t seconds;
	} units[] = { { "", 1 }, { "s", 1 }, { "m", 60 }, { "h", 3600 }, { "d", 86400 } };
	size_t len = strspn(text, DIGITS);
	AUTO_FREE char *count = xmemdup(text, len);

	for (size_t i = 0; i < ARRAY_LEN(units) && len; i++) {
		if (strcmp(text + len, units[i].suffix) != 0)
			continue;
		if (text_number(count, 1, INT32_MAX / units[i].seconds, seconds, err) < 0)
			return -1;
		*seconds *= units[i].seconds;
		return 0;
	}
	return fail(err, ERR_INVALID, "\"%.40s\" is not a duration, such as 90s, 15m, 2h or 30d",
		    text);
}

char *text_to_base64(const void *bytes, size_t len)
{
	unsigned char *text = xcalloc(len / 3 + 2, 4);

	EVP_EncodeBlock(text, bytes, (int)len);
	return (char *)text;
}

int text_from_base64(const char *text, struct buf *out, struct error *err)
{
	size_t len = strlen(text);
	int padding, decoded;

	if (len == 0)
		return 0;
	if (len % 4 || len > INT_MAX)
		return fail(err, ERR_INVALID, "bad base64");
	/* OpenSSL counts a zero byte for each padding character. */
	padding = (text[len - 1] == '=') + (text[len - 2] == '=');
	decoded = EVP_DecodeBlock(buf_reserve(out, len), (const unsigned char *)text, (int)len);
	if (decoded < padding)
		return fail(err, ERR_INVALID, "bad base64");
	out->len += (size_t)(decoded - padding);
	return 0;
}
