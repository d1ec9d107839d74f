/*
 * text.c - conversions that requests and replies share.
 * Trusts: no text.
 */
#include "text.h"

#include <ctype.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#define LAST_SECOND 253402300799UL /* of the year 9999 */

bool text_to_number(const char *text, size_t len, uint64_t max, uint64_t *number)
{
	uint64_t value = 0;

	for (size_t i = 0; i < len; i++)
		if (!isdigit((unsigned char)text[i]) || __builtin_mul_overflow(value, 10, &value) ||
		    __builtin_add_overflow(value, text[i] - '0', &value))
			return false;
	if (len == 0 || value > max)
		return false;
	*number = value;
	return true;
}

static bool read_offset(const char *text, int64_t *offset_s)
{
	uint64_t hours, minutes;

	*offset_s = 0;
	if (strcasecmp(text, "Z") == 0)
		return true;
	if (strlen(text) != 6 || !strchr("+-", text[0]) || text[3] != ':' ||
	    !text_to_number(text + 1, 2, 23, &hours) || !text_to_number(text + 4, 2, 59, &minutes))
		return false;
	*offset_s = (int64_t)(hours * 60 + minutes) * (text[0] == '-' ? -60 : 60);
	return true;
}

bool text_to_time(const char *text, uint64_t *unix_ms)
{
	struct tm date = { 0 };
	const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &date);
	int64_t ms = 0, offset_s;
	int day = date.tm_mday;

	if (!rest)
		return false;
	if (rest[0] == '.' && isdigit((unsigned char)rest[1]))
		for (int64_t weight = 100; isdigit((unsigned char)*++rest); weight /= 10)
			ms += (*rest - '0') * weight;
	if (!read_offset(rest, &offset_s))
		return false;
	ms += (timegm(&date) - offset_s) * 1000;
	*unix_ms = ms < 0 ? 0 : (uint64_t)ms;
	return date.tm_mday == day; /* timegm() turns 30 February into March */
}

static struct tm date_of(uint64_t unix_s)
{
	time_t seconds = (time_t)MIN(unix_s, LAST_SECOND);
	struct tm date = { 0 };

	gmtime_r(&seconds, &date);
	return date;
}

struct time_text text_of_time(uint64_t unix_s, uint32_t ns)
{
	const struct tm date = date_of(unix_s);
	struct time_text out = { "" };
	size_t len = strftime(out.text, sizeof(out.text), "%Y-%m-%dT%H:%M:%S", &date);

	if (ns % 1000000)
		snprintf(out.text + len, sizeof(out.text) - len, ".%09uZ", ns);
	else
		snprintf(out.text + len, sizeof(out.text) - len, ".%03uZ", ns / 1000000);
	return out;
}

struct time_text text_of_time_ms(uint64_t unix_ms)
{
	return text_of_time(unix_ms / 1000, (uint32_t)(unix_ms % 1000) * 1000000);
}

struct time_text text_of_http_date(uint64_t unix_s)
{
	const struct tm date = date_of(unix_s);
	struct time_text out = { "" };

	strftime(out.text, sizeof(out.text), "%a, %d %b %Y %H:%M:%S GMT", &date);
	return out;
}

void text_add_base64(struct buf *out, const void *bytes, size_t len)
{
	uint8_t *to = buf_reserve(out, (len + 2) / 3 * 4 + 1);

	out->len += (size_t)EVP_EncodeBlock(to, bytes, (int)len);
}

/* OpenSSL takes only the standard alphabet, and only whole groups of four. */
static bool standardize_base64(struct buf *out, const char *text, size_t len)
{
	char *to = buf_reserve(out, len + 3);

	for (size_t i = 0; i < len; i++) {
		if (!isalnum((unsigned char)text[i]) && !strchr("+/-_", text[i]))
			return false;
		to[i] = text[i] == '-' ? '+' : text[i] == '_' ? '/' : text[i];
	}
	memset(to + len, 'A', 3);
	out->len = ROUND_UP(len, 4);
	return true;
}

bool text_from_base64(struct buf *out, const char *text)
{
	AUTO_BUF struct buf groups = { 0 };
	size_t len = strlen(text);

	if (len % 4 == 0)
		for (int i = 0; i < 2 && len && text[len - 1] == '='; i++)
			len--;
	if (len % 4 == 1 || !standardize_base64(&groups, text, len) ||
	    EVP_DecodeBlock(buf_reserve(out, groups.len / 4 * 3), groups.data, (int)groups.len) < 0)
		return false;
	out->len += len * 3 / 4;
	return true;
}

/* The length of the character at `at`, or 0 if it is overlong, a surrogate, cut or too high. */
static size_t utf8_len(const uint8_t *at)
{
	static const uint32_t lowest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	size_t len = at[0] >= 0xf0 ? 4 : at[0] >= 0xe0 ? 3 : 2;
	uint32_t point = at[0] & (0x7fU >> len);

	if (at[0] < 0x80)
		return 1;
	if (at[0] < 0xc0 || at[0] >= 0xf8)
		return 0;
	for (size_t i = 1; i < len; i++) {
		if ((at[i] & 0xc0) != 0x80)
			return 0;
		point = point << 6 | (at[i] & 0x3fU);
	}
	if (point < lowest[len] || point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff))
		return 0;
	return len;
}

void text_add_utf8(struct buf *out, const char *text)
{
	while (*text) {
		size_t len = utf8_len((const uint8_t *)text);

		buf_add(out, len ? text : "\xef\xbf\xbd", len ? len : 3);
		text += len ? len : 1;
	}
}

const char *text_after(const char *text, const char *prefix)
{
	size_t len = strlen(prefix);

	return strncasecmp(text, prefix, len) == 0 ? text + len : NULL;
}

bool text_is_media_type(const char *value, const char *type)
{
	const char *rest = text_after(value, type);

	return rest && strchr("; \t", *rest);
}

bool text_is_among(const char *name, const char *const *names)
{
	while (*names && strcasecmp(*names, name) != 0)
		names++;
	return *names != NULL;
}
