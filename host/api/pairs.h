/*
 * pairs.h - names with values, in order: headers and query parameters. Names match in any case.
 * A zeroed one is empty. Adding to it invalidates the strings that it has given.
 */
#pragma once

#include "lib/buf.h"

struct pairs {
	struct buf text; /* name, NUL, value, NUL, ... */
	size_t count;
	size_t whole_len; /* of `text`, less a pair that is still arriving */
};

struct pair {
	const char *name, *value;
};

void pairs_free(struct pairs *pairs);
void pairs_add(struct pairs *pairs, const char *name, const char *value);

/* For a parser that gets pieces: append, end_name, append, end_value. No piece may hold a NUL. */
void pairs_append(struct pairs *pairs, const void *piece, size_t len);
void pairs_end_name(struct pairs *pairs);
void pairs_end_value(struct pairs *pairs); /* drops trailing blanks */

/* Steps `pair`, which starts zeroed, to the next. False after the last. */
bool pairs_next(const struct pairs *pairs, struct pair *pair);
#define PAIRS_EACH(item, pairs) for (struct pair item = { 0 }; pairs_next(pairs, &(item));)

/* The first value of that name, or NULL. */
const char *pairs_get(const struct pairs *pairs, const char *name);
/* As pairs_get(), but "" for none. */
const char *pairs_text(const struct pairs *pairs, const char *name);
/* Whether a value of that name, read as a list with commas, has `word`. */
bool pairs_has_word(const struct pairs *pairs, const char *name, const char *word);
