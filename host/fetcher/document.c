/*
 * document.c - a JSON string may hold a NUL, and must never pass for the part before it.
 * Runs in: fetcher. Trusts: no document.
 */
#include "document.h"

#include <string.h>

json_t *document_parse(const struct buf *text)
{
	return text->len ? json_loadb((const char *)text->data, text->len, JSON_ALLOW_NUL, NULL)
			 : NULL;
}

static const char *whole_text(const json_t *value)
{
	const char *text = json_string_value(value);

	return text && strlen(text) == json_string_length(value) ? text : NULL;
}

const char *document_text(const json_t *object, const char *key)
{
	const char *text = whole_text(json_object_get(object, key));

	return text ? text : "";
}

bool document_has(const json_t *value, const char *text)
{
	const size_t count = json_is_array(value) ? json_array_size(value) : 1;

	for (size_t i = 0; i < count; i++) {
		const char *item =
			whole_text(json_is_array(value) ? json_array_get(value, i) : value);

		if (item && strcmp(item, text) == 0)
			return true;
	}
	return false;
}
