/*
 * dockerfile_words.h - quotes, escapes and variables in a Dockerfile's words, as BuildKit has them.
 * The caller frees each `char *`.
 */
#pragma once

#include <jansson.h>

#include "lib/buf.h"
#include "lib/error.h"

#define BLANKS " \t\v\f\r"

struct scope {
	char escape;
	/* Sets `value` to a variable's, or to NULL if it is unset. */
	int (*look_up)(struct scope *scope, const char *name, const char **value,
		       struct error *err);
};

/* The length of the first word: up to a blank that is neither quoted nor escaped. */
size_t words_span(const char *text, char escape);
/* An array of the words, with their quotes and escapes still in them. */
json_t *words_split(const char *text, char escape);

/* Removes quotes and escapes, and expands $V, ${V}, ${V:-x}, ${V:+x}, ${V:?x}, ${V#x}, ${V%x}. */
char *words_expand(const char *word, struct scope *scope, struct error *err);
/* Likewise, but quotes are characters like any other. */
char *words_expand_document(const char *text, struct scope *scope, struct error *err);
/* Only removes quotes and backslashes. */
char *words_unquote(const char *word, struct error *err);

/* Adds `text` as one word for a POSIX shell. */
void words_quote(struct buf *out, const char *text);
