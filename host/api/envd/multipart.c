/*
 * multipart.c - finds the parts of a form, and their names.
 * Trusts: no byte.
 */
#include "multipart.h"

#include <strings.h>

#include "bounds.h"
#include "bytes.h"
#include "text.h"

#define BLANKS " \t"

/* Browsers and the SDKs escape these three in a quoted name, and leave '%' itself alone. */
static char escaped_by_form(const char *at)
{
	if (strncmp(at, "%22", 3) == 0)
		return '"';
	if (strncmp(at, "%0A", 3) == 0)
		return '\n';
	return strncmp(at, "%0D", 3) == 0 ? '\r' : '\0';
}

/* Gives what follows the value, or NULL if its quote is not closed. */
static const char *read_value(const char *at, struct buf *value)
{
	if (*at != '"') {
		size_t len = strcspn(at, ";" BLANKS);

		buf_add(value, at, len);
		return at + len;
	}
	for (at++; *at != '"'; at++) {
		char byte = escaped_by_form(at);

		if (!*at)
			return NULL;
		if (byte)
			at += 2;
		else if (at[0] == '\\' && (at[1] == '\\' || at[1] == '"'))
			at++;
		buf_u8(value, (uint8_t)(byte ? byte : *at));
	}
	return at + 1;
}

/* The value of `name` in `type; a=1; b="2"`, as a new string, or NULL. */
static char *parameter(const char *header, const char *name)
{
	const char *at = header;

	while (at && (at = strchr(at, ';'))) {
		const char *key = at + 1 + strspn(at + 1, BLANKS);
		size_t len = strcspn(key, "=;");
		AUTO_BUF struct buf value = { 0 };

		at = key[len] == '=' ? read_value(key + len + 1, &value) : key + len;
		if (at && len == strlen(name) && strncasecmp(key, name, len) == 0)
			return xstrdup(bytes_as_text(&value));
	}
	return NULL;
}

int multipart_open(struct multipart *m, const char *content_type, struct error *err)
{
	AUTO_FREE char *boundary = parameter(content_type, "boundary");
	AUTO_FREE char *delimiter = xasprintf("\r\n--%s", boundary ? boundary : "");

	*m = (struct multipart){ 0 };
	if (!boundary || !*boundary || !TEXT_COPY(m->delimiter, delimiter))
		return fail(err, ERR_INVALID, "a multipart body needs a boundary of 1 to %d bytes",
			    MULTIPART_BOUNDARY_MAX);
	return 0;
}

void multipart_close(struct multipart *m)
{
	free(m->name);
	free(m->filename);
	m->name = m->filename = NULL;
}

/* Sets how many bytes are certain to precede the next delimiter. Gives whether that has come. */
static bool find_delimiter(const char *delimiter, const struct buf *in, size_t *before)
{
	size_t len = strlen(delimiter), span = len + 2;

	for (size_t from = 0; from + span <= in->len; from = *before + 1) {
		const uint8_t *at = memmem(in->data + from, in->len - from - 2, delimiter, len);

		if (!at)
			break;
		*before = (size_t)(at - in->data);
		if (memcmp(at + len, "--", 2) == 0 || memcmp(at + len, "\r\n", 2) == 0 ||
		    at[len] == ' ' || at[len] == '\t')
			return true;
	}
	*before = in->len < span ? 0 : in->len - span + 1;
	return false;
}

static int read_header(struct multipart *m, const char *line, struct error *err)
{
	const char *disposition = text_after(line, "content-disposition:");
	const char *coding = text_after(line, "content-transfer-encoding:");

	if (!strchr(line, ':'))
		return fail(err, ERR_INVALID,
			    "a part of the multipart body has a malformed header");
	if (coding && !strcasestr(coding, "binary") && !strcasestr(coding, "bit"))
		return fail(err, ERR_INVALID, "a part's Content-Transfer-Encoding must be binary");
	if (disposition) {
		multipart_close(m);
		m->name = parameter(disposition, "name");
		m->filename = parameter(disposition, "filename");
	}
	return 0;
}

/* `in` begins with the rest of the delimiter's line. */
static int read_headers(struct multipart *m, struct buf *in, struct error *err)
{
	const uint8_t *end = memmem(in->data, MIN(in->len, PART_HEADERS_MAX), "\r\n\r\n", 4);
	size_t len = end ? (size_t)(end - in->data) + 2 : 0;
	AUTO_FREE char *text = xmemdup(in->data, len);
	char *line = text + strspn(text, BLANKS), *line_end;

	if (!end && in->len >= PART_HEADERS_MAX)
		return fail(err, ERR_INVALID, "a part's headers are over the limit of %lu bytes",
			    PART_HEADERS_MAX);
	if (!end)
		return MULTIPART_NONE;
	if (strlen(text) != len || strncmp(line, "\r\n", 2) != 0)
		return fail(err, ERR_INVALID,
			    "a part of the multipart body has a malformed header");
	multipart_close(m);
	for (line += 2; (line_end = strstr(line, "\r\n")); line = line_end + 2) {
		*line_end = '\0';
		if (read_header(m, line, err) < 0)
			return -1;
	}
	buf_consume(in, len + 2);
	m->state = IN_DATA;
	return MULTIPART_PART;
}

/* Two more bytes follow a delimiter that has been found. */
static void pass_delimiter(struct multipart *m, struct buf *in, size_t len)
{
	buf_consume(in, len);
	m->state = in->data[0] == '-' ? IN_EPILOGUE : IN_HEADERS;
}

static void skip_preamble(struct multipart *m, struct buf *in)
{
	size_t len = strlen(m->delimiter), before;
	bool found;

	if (in->len < len)
		return;
	/* At the very start, a delimiter has no line break before it. */
	if (m->state == AT_START && find_delimiter(m->delimiter + 2, in, &before) && before == 0) {
		pass_delimiter(m, in, len - 2);
		return;
	}
	m->state = IN_PREAMBLE;
	found = find_delimiter(m->delimiter, in, &before);
	buf_consume(in, before);
	if (found)
		pass_delimiter(m, in, len);
}

static int read_data(struct multipart *m, struct buf *in)
{
	bool found = find_delimiter(m->delimiter, in, &m->data_len);

	if (m->data_len)
		return MULTIPART_DATA;
	if (!found)
		return MULTIPART_NONE;
	pass_delimiter(m, in, strlen(m->delimiter));
	return MULTIPART_PART_END;
}

int multipart_next(struct multipart *m, struct buf *in, struct error *err)
{
	if (m->state == AT_START || m->state == IN_PREAMBLE)
		skip_preamble(m, in);
	switch (m->state) {
	case IN_HEADERS:
		return read_headers(m, in, err);
	case IN_DATA:
		return read_data(m, in);
	case IN_EPILOGUE:
		buf_free(in);
		return MULTIPART_END;
	default:
		return MULTIPART_NONE;
	}
}
