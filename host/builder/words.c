/*
 * words.c - the part of a shell's quoting that the SDKs write.
 * Runs in: builder. Trusts: nothing in a request.
 */
#include "words.h"

#include <string.h>

#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-"
#define BLANKS " \t"

const char *words_at(const json_t *words, size_t index)
{
	const char *text = json_string_value(json_array_get(words, index));

	return text ? text : "";
}

void words_add(json_t *words, const char *text)
{
	json_array_append_new(words, json_string_nocheck(text));
}

/* Gives what follows it, or NULL. */
static const char *take_word(const char *at, struct buf *word)
{
	while (*at && !strchr(BLANKS, *at)) {
		const bool is_quoted = *at == '\'' || *at == '"';
		const size_t len = is_quoted ? strcspn(at + 1, *at == '"' ? "\"$`\\" : "'")
					     : strspn(at, PLAIN);

		if (is_quoted ? at[len + 1] != *at : len == 0)
			return NULL;
		buf_add(word, at + is_quoted, len);
		at += len + (is_quoted ? 2 : 0);
	}
	buf_u8(word, '\0');
	return at;
}

json_t *words_split(const char *line)
{
	AUTO_JSON json_t *words = json_array();

	while (*(line += strspn(line, BLANKS))) {
		AUTO_BUF struct buf word = { 0 };

		line = take_word(line, &word);
		if (!line)
			return NULL;
		words_add(words, (const char *)word.data);
	}
	return json_array_size(words) ? json_incref(words) : NULL;
}

static void add_quoted(struct buf *line, const char *word)
{
	buf_u8(line, '\'');
	for (; *word; word++)
		if (*word == '\'')
			buf_printf(line, "'\"'\"'");
		else
			buf_u8(line, (uint8_t)*word);
	buf_u8(line, '\'');
}

char *words_join(const json_t *words)
{
	AUTO_BUF struct buf line = { 0 };

	for (size_t i = 0; i < json_array_size(words); i++) {
		const char *word = words_at(words, i);

		if (i)
			buf_u8(&line, ' ');
		/* A first word with '=' would be an assignment. */
		if (*word && !word[strspn(word, PLAIN)] && (i || !strchr(word, '=')))
			buf_add(&line, word, strlen(word));
		else
			add_quoted(&line, word);
	}
	buf_u8(&line, '\0');
	return xstrdup((const char *)line.data);
}

json_t *words_read(struct reader *r)
{
	struct text_list list = reader_list(r);
	json_t *words = json_array();

	for (uint32_t i = 0; i < list.count; i++)
		words_add(words, reader_text(&list.items));
	return words;
}

void words_write(struct buf *out, const json_t *words)
{
	buf_u32(out, (uint32_t)json_array_size(words));
	for (size_t i = 0; i < json_array_size(words); i++)
		buf_text(out, words_at(words, i));
}
