/*
 * document.h - reading the JSON that a server sends.
 */
#pragma once

#include <jansson.h>

#include "lib/buf.h"

#define AUTO_JSON __attribute__((cleanup(json_decrefp)))

/* NULL if it is not JSON. */
json_t *document_parse(const struct buf *text);
/* Gives "" unless the object has such a string, with no NUL in it. */
const char *document_text(const json_t *object, const char *key);
/* Whether `value` is that string, or an array that has it. */
bool document_has(const json_t *value, const char *text);
