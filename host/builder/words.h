/*
 * words.h - shell lines that are nothing but words, and arrays of texts.
 */
#pragma once

#include <jansson.h>

#include "lib/buf.h"

#define AUTO_JSON __attribute__((cleanup(json_decrefp)))

/* Gives an array, or NULL if `line` is empty or a shell would do more than remove its quotes. */
json_t *words_split(const char *line);
/* Gives a line that a shell splits into these. The caller frees it. */
char *words_join(const json_t *words);

/* Gives "" past the end. */
const char *words_at(const json_t *words, size_t index);
void words_add(json_t *words, const char *text);

/* To and from a list of reader.h. */
json_t *words_read(struct reader *r);
void words_write(struct buf *out, const json_t *words);
