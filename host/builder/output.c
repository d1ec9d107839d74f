/*
 * output.c - cutting bytes into lines. A carriage return ends one too, as in a progress bar.
 * Runs in: builder. Trusts: no byte from the guest.
 */
#include "output.h"

#include <string.h>

#include "errand.h"

#define LINE_COST 16 /* what the supervisor keeps with each */
#define UTF8_CONTINUATIONS_MAX 3

static size_t logged_len;

static void log_line_of(const struct buf *line)
{
	if (logged_len >= OUTPUT_LOGGED_MAX)
		return;
	logged_len += line->len + LINE_COST;
	errand_log(BUILD_INFO, "%.*s", (int)line->len, (const char *)line->data);
	if (logged_len >= OUTPUT_LOGGED_MAX)
		errand_log(
			BUILD_WARN,
			"Commands have written %lu KiB, and no more is logged. The build goes on.",
			OUTPUT_LOGGED_MAX / KIB);
}

static bool is_continuation(uint8_t byte)
{
	return (byte & 0xc0) == 0x80;
}

/* It is cut at a line if it can be, and else at a character. */
static void keep(struct buf *tail, const struct buf *line)
{
	const uint8_t *newline;
	size_t cut;

	buf_add(tail, line->data, line->len);
	buf_u8(tail, '\n');
	if (tail->len <= OUTPUT_TAIL_MAX)
		return;
	cut = tail->len - OUTPUT_TAIL_MAX;
	newline = memchr(tail->data + cut - 1, '\n', OUTPUT_TAIL_MAX);
	if (newline)
		cut = (size_t)(newline + 1 - tail->data);
	while (!newline && is_continuation(tail->data[cut]))
		cut++;
	buf_consume(tail, cut);
}

static void end_line(struct output *output, struct buf *line)
{
	if (!line->len)
		return;
	if (!output->is_quiet)
		log_line_of(line);
	keep(&output->tail, line);
	line->len = 0;
}

void output_add(struct output *output, bool is_error, struct reader bytes)
{
	struct buf *line = &output->partial[is_error];

	while (bytes.left) {
		const uint8_t byte = reader_u8(&bytes);
		const size_t room = is_continuation(byte) ? 0 : UTF8_CONTINUATIONS_MAX;

		if (byte == '\n' || byte == '\r' || line->len + room >= BUILD_LOG_LINE_MAX)
			end_line(output, line);
		if (byte != '\n' && byte != '\r' && byte != '\0')
			buf_u8(line, byte);
	}
}

void output_end(struct output *output)
{
	for (size_t i = 0; i < ARRAY_LEN(output->partial); i++)
		end_line(output, &output->partial[i]);
}

void output_clear(struct output *output)
{
	for (size_t i = 0; i < ARRAY_LEN(output->partial); i++)
		buf_free(&output->partial[i]);
	buf_free(&output->tail);
}
