/*
 * conf.c - reading and writing `name = value` files.
 */
#include "lib/conf.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "lib/file.h"

#define CONF_FILE_MAX (64 * KIB)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

char *conf_trim(char *text)
{
	size_t len;

	if (strncmp(text, BYTE_ORDER_MARK, 3) == 0)
		text += 3;
	while (isspace((unsigned char)*text))
		text++;
	len = strlen(text);
	while (len && isspace((unsigned char)text[len - 1]))
		text[--len] = '\0';
	return text;
}

static int store_number(const struct conf_field *field, const char *value, uint32_t *to,
			struct error *err)
{
	char *end;
	unsigned long long number = strtoull(value, &end, 10);

	if (!isdigit((unsigned char)*value) || *end || number < field->min || number > field->max)
		return fail(err, ERR_INVALID, "\"%s\" is not a whole number from %u to %u", value,
			    field->min, field->max);
	*to = (uint32_t)number;
	return 0;
}

int conf_flag(const char *value, bool *to, struct error *err)
{
	static const char *const words[] = { "no", "yes", "false", "true", "off", "on", "0", "1" };

	for (size_t i = 0; i < ARRAY_LEN(words); i++) {
		if (strcasecmp(value, words[i]) == 0) {
			*to = i % 2;
			return 0;
		}
	}
	return fail(err, ERR_INVALID, "\"%s\" is neither yes nor no", value);
}

static int store(const struct conf_field *field, const char *value, void *out, struct error *err)
{
	void *to = (char *)out + field->offset;

	if (field->type == CONF_NUMBER)
		return store_number(field, value, to, err);
	if (field->type == CONF_FLAG)
		return conf_flag(value, to, err);
	if (!text_copy(to, field->size, value))
		return fail(err, ERR_INVALID, "it is longer than %zu characters", field->size - 1);
	return field->check ? field->check(value, err) : 0;
}

/* Takes the comment, and then any quotes, off a value. */
static char *bare_value(char *value)
{
	char *close;

	value = conf_trim(value);
	close = *value == '"' || *value == '\'' ? strchr(value + 1, *value) : NULL;
	for (char *at = close ? close : value; *at; at++) {
		if (*at == '#' && (at == value || isspace((unsigned char)at[-1]))) {
			*at = '\0';
			break;
		}
	}
	value = conf_trim(value);
	if (!close || close[1])
		return value;
	*close = '\0';
	return value + 1;
}

static int parse_line(char *line, const struct conf_field *fields, size_t count, void *out,
		      uint64_t *seen, struct error *err)
{
	char *value = strchr(line, '=');
	const char *name;

	if (!value)
		return fail(err, ERR_INVALID, "expected name = value");
	*value++ = '\0';
	name = conf_trim(line);
	value = bare_value(value);
	for (const char *at = value; *at; at++)
		if (!isprint((unsigned char)*at) && *at != '\t')
			return fail(err, ERR_INVALID,
				    "%s holds a character that is not plain ASCII", name);
	for (size_t i = 0; i < count; i++) {
		if (strcasecmp(name, fields[i].name) != 0)
			continue;
		if (*seen & (1ULL << i))
			return fail(err, ERR_INVALID, "%s is given twice", name);
		*seen |= 1ULL << i;
		return store(&fields[i], value, out, err) < 0 ? fail_wrap(err, "%s", name) : 0;
	}
	return fail(err, ERR_INVALID, "there is no setting \"%s\"", name);
}

/* Text pasted from a web page has these, and they look like any other space. */
static void plain_spaces(char *text)
{
	char *to = text;

	for (const char *at = text; *at; at++) {
		if (strncmp(at, NO_BREAK_SPACE, 2) == 0) {
			*to++ = ' ';
			at++;
		} else {
			*to++ = *at;
		}
	}
	*to = '\0';
}

int conf_parse(const char *text, size_t len, const struct conf_field *fields, size_t count,
	       void *out, struct error *err)
{
	AUTO_FREE char *copy = xmemdup(text, len);
	char *next = copy;
	uint64_t seen = 0;

	if (strlen(copy) != len)
		return fail(err, ERR_INVALID,
			    "it holds NUL bytes, as UTF-16 does: save it as UTF-8");
	plain_spaces(copy);
	for (unsigned number = 1; *next; number++) {
		char *line = next, *end = line + strcspn(line, "\r\n");

		next = end + (end[0] == '\r' && end[1] == '\n' ? 2 : end[0] != '\0');
		*end = '\0';
		line = conf_trim(line);
		if (*line && *line != '#' && parse_line(line, fields, count, out, &seen, err) < 0)
			return fail_wrap(err, "line %u", number);
	}
	return 0;
}

int conf_read(int dir_fd, const char *path, const struct conf_field *fields, size_t count,
	      void *out, struct error *err)
{
	AUTO_BUF struct buf text = { 0 };

	if (file_read(dir_fd, path, CONF_FILE_MAX, &text, err) < 0)
		return -1;
	if (conf_parse((const char *)text.data, text.len, fields, count, out, err) < 0)
		return fail_wrap(err, "%s", path);
	return 0;
}

static void format_text(struct buf *text, const char *value)
{
	for (const char *at = value; *at; at++)
		buf_u8(text, isprint((unsigned char)*at) && *at != '#' ? (uint8_t)*at : '?');
}

int conf_write(const char *dir, const char *name, const struct conf_field *fields, size_t count,
	       const void *in, struct error *err)
{
	AUTO_FD int dir_fd = dir_ensure(AT_FDCWD, dir, err);
	AUTO_BUF struct buf text = { 0 };

	for (const struct conf_field *field = fields; field < fields + count; field++) {
		const void *value = (const char *)in + field->offset;

		buf_printf(&text, "%s = ", field->name);
		if (field->type == CONF_NUMBER)
			buf_printf(&text, "%u", *(const uint32_t *)value);
		else if (field->type == CONF_FLAG)
			format_text(&text, *(const bool *)value ? "yes" : "no");
		else
			format_text(&text, value);
		buf_u8(&text, '\n');
	}
	return dir_fd < 0 ? -1 : file_replace(dir_fd, name, text.data, text.len, err);
}
