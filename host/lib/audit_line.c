/*
 * audit_line.c - a line is printable ASCII, so no text from a user can begin another.
 * Runs in: supervisor, api, fetcher, redoubt. Trusts: no line.
 */
#include "lib/audit_line.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

#define EMPTY "-"
#define DIGITS_MAX 18
#define HEX_DIGITS "0123456789abcdef"
#define SIGNATURE_DIGITS 128
#define LAST_TIME_S 253402300799 /* the end of the year 9999 */

static const char *const log_names[AUDIT_LOG_COUNT] = { "actions", "commands", "traffic" };

const char *audit_log_name(enum audit_log log)
{
	return log_names[log];
}

int audit_log_parse(const char *name, enum audit_log *log, struct error *err)
{
	for (*log = 0; *log < AUDIT_LOG_COUNT; ++*log)
		if (strcmp(name, log_names[*log]) == 0)
			return 0;
	return fail(err, ERR_INVALID, "the log must be actions, commands or traffic, not \"%.32s\"",
		    name);
}

bool audit_line_next(struct reader *lines, struct reader *line)
{
	const uint8_t *end = lines->left ? memchr(lines->at, '\n', lines->left) : NULL;

	if (!end)
		return false;
	*line = reader_of(lines->at, (size_t)(end - lines->at));
	reader_take(lines, line->left + 1);
	return true;
}

uint64_t audit_line_number(struct reader bytes)
{
	uint64_t number = 0;

	for (uint8_t digit, count = 0; (digit = reader_u8(&bytes)) != ' '; count++) {
		if (digit < '0' || digit > '9' || count == DIGITS_MAX)
			return 0;
		number = number * 10 + (digit - '0');
	}
	return number;
}

bool audit_line_looks_like_head(struct reader bytes)
{
	const void *third;

	for (int spaces = 0; spaces < 2 && !bytes.bad;)
		spaces += reader_u8(&bytes) == ' ';
	third = reader_take(&bytes, strlen(AUDIT_FORMAT_STEM));
	return third && memcmp(third, AUDIT_FORMAT_STEM, strlen(AUDIT_FORMAT_STEM)) == 0;
}

static bool is_hex(const char *text, size_t len)
{
	return text && strspn(text, HEX_DIGITS) == len && !text[len];
}

static const char *unescape(char *field)
{
	char *to = field;

	if (strcmp(field, EMPTY) == 0)
		return "";
	for (const char *at = field; *at; to++) {
		if (at[0] == '\\' && at[1] == 'x' && strspn(at + 2, HEX_DIGITS) >= 2) {
			*to = (char)strtol((char[]){ at[2], at[3], '\0' }, NULL, 16);
			at += 4;
		} else {
			*to = *at++;
		}
	}
	*to = '\0';
	return field;
}

static int parse_head(const char *format, char *rest, const char *last, struct audit_line *line,
		      struct error *err)
{
	const char *log = strsep(&rest, " ");

	if (strcmp(format, AUDIT_FORMAT) != 0)
		return fail(err, ERR_INCOMPATIBLE, "its format is %.32s, from a later Redoubt",
			    format);
	line->hash = strsep(&rest, " ");
	line->key = rest;
	line->signature = last;
	if (!is_hex(line->hash, AUDIT_HEX_SIZE - 1) || !is_hex(line->key, AUDIT_HEX_SIZE - 1) ||
	    !is_hex(line->signature, SIGNATURE_DIGITS))
		return fail(err, ERR_INVALID, "it is not a whole head");
	return audit_log_parse(log, &line->log, err);
}

static int parse_record(char *action, char *rest, const char *last, struct audit_line *line,
			struct error *err)
{
	char *team = strsep(&rest, " "), *actor = strsep(&rest, " "), *subject = strsep(&rest, " ");

	if (!rest || !is_hex(last, AUDIT_HEX_SIZE - 1))
		return fail(err, ERR_INVALID, "it is not a whole record");
	line->action = unescape(action);
	line->team = unescape(team);
	line->actor = unescape(actor);
	line->subject = unescape(subject);
	line->detail = unescape(rest);
	line->hash = last;
	return 0;
}

int audit_line_parse(struct reader bytes, struct audit_line *line, struct error *err)
{
	char *rest = line->text, *last, *third;

	if (bytes.left >= sizeof(line->text))
		return fail(err, ERR_INVALID, "it is longer than any record");
	for (size_t i = 0; i < bytes.left; i++) {
		if (bytes.at[i] < ' ' || bytes.at[i] > '~')
			return fail(err, ERR_INVALID, "it is not plain ASCII");
		line->text[i] = (char)bytes.at[i];
	}
	line->text[bytes.left] = '\0';
	last = strrchr(line->text, ' ');
	if (last)
		*last++ = '\0';
	strsep(&rest, " ");
	line->time = strsep(&rest, " ");
	third = strsep(&rest, " ");
	if (!last || !rest || strlen(line->time) != AUDIT_TIME_SIZE - 1)
		return fail(err, ERR_INVALID, "it is neither a record nor a head");
	line->number = audit_line_number(bytes);
	line->covered = reader_of(bytes.at, (size_t)(last - line->text));
	line->is_head = audit_line_looks_like_head(bytes);
	return (line->is_head ? parse_head(third, rest, last, line, err)
			      : parse_record(third, rest, last, line, err));
}

static void add_field(struct buf *out, const char *text, size_t max, uint8_t first_plain)
{
	const bool looks_empty = strcmp(text, EMPTY) == 0;

	if (!*text)
		buf_add(out, EMPTY, strlen(EMPTY));
	for (size_t i = 0; i < max && text[i]; i++) {
		const uint8_t byte = (uint8_t)text[i];

		if (byte < first_plain || byte > '~' || byte == '\\' || looks_empty)
			buf_printf(out, "\\x%02x", byte);
		else
			buf_u8(out, byte);
	}
	buf_u8(out, ' ');
}

void audit_line_add_word(struct buf *out, const char *text)
{
	add_field(out, text, AUDIT_HEX_SIZE, '!');
}

void audit_line_add_detail(struct buf *out, const char *text)
{
	add_field(out, text, AUDIT_DETAIL_MAX, ' ');
}

void audit_line_time(uint64_t unix_ms, char text[AUDIT_TIME_SIZE])
{
	const time_t unix_s = (time_t)MIN(unix_ms / 1000, LAST_TIME_S);
	struct tm utc;
	const size_t len = strftime(text, AUDIT_TIME_SIZE, "%FT%T", gmtime_r(&unix_s, &utc));

	snprintf(text + len, AUDIT_TIME_SIZE - len, ".%03uZ", (unsigned)(unix_ms % 1000));
}
