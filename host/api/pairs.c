/*
 * pairs.c - names and values, packed into one buffer.
 */
#include "pairs.h"

#include <string.h>
#include <strings.h>

void pairs_free(struct pairs *pairs)
{
	buf_free(&pairs->text);
	*pairs = (struct pairs){ 0 };
}

void pairs_append(struct pairs *pairs, const void *piece, size_t len)
{
	/* Most heads fit in this, which saves growing step by step. */
	if (!pairs->text.len)
		buf_reserve(&pairs->text, 768);
	buf_add(&pairs->text, piece, len);
}

void pairs_end_name(struct pairs *pairs)
{
	buf_u8(&pairs->text, 0);
}

static void end_pair(struct pairs *pairs)
{
	buf_u8(&pairs->text, 0);
	pairs->whole_len = pairs->text.len;
	pairs->count++;
}

void pairs_end_value(struct pairs *pairs)
{
	struct buf *text = &pairs->text;

	while (text->data[text->len - 1] == ' ' || text->data[text->len - 1] == '\t')
		text->len--;
	end_pair(pairs);
}

void pairs_add(struct pairs *pairs, const char *name, const char *value)
{
	pairs_append(pairs, name, strlen(name) + 1);
	pairs_append(pairs, value, strlen(value));
	end_pair(pairs);
}

bool pairs_next(const struct pairs *pairs, struct pair *pair)
{
	const char *first = (const char *)pairs->text.data;
	const char *name = pair->value ? pair->value + strlen(pair->value) + 1 : first;

	if (!pairs->count || name == first + pairs->whole_len)
		return false;
	*pair = (struct pair){ name, name + strlen(name) + 1 };
	return true;
}

const char *pairs_get(const struct pairs *pairs, const char *name)
{
	PAIRS_EACH(pair, pairs)
		if (strcasecmp(pair.name, name) == 0)
			return pair.value;
	return NULL;
}

const char *pairs_text(const struct pairs *pairs, const char *name)
{
	const char *value = pairs_get(pairs, name);

	return value ? value : "";
}

static bool has_word(const char *list, const char *word)
{
	while (*(list += strspn(list, ", \t"))) {
		size_t len = strcspn(list, ", \t");

		if (len == strlen(word) && strncasecmp(list, word, len) == 0)
			return true;
		list += len;
	}
	return false;
}

bool pairs_has_word(const struct pairs *pairs, const char *name, const char *word)
{
	PAIRS_EACH(pair, pairs)
		if (strcasecmp(pair.name, name) == 0 && has_word(pair.value, word))
			return true;
	return false;
}
