/*
 * dockerfile_lines.h - cuts a Dockerfile into instructions, by BuildKit's rules for directives,
 * comments, continued lines, options and here-documents.
 */
#pragma once

#include <jansson.h>

#include "lib/error.h"

struct instruction {
	unsigned line; /* its first, from 1 */
	char keyword[16]; /* in capitals */
	json_t *options; /* --NAME[=VALUE] as an object, unexpanded */
	char *text; /* what follows them */
	json_t *list; /* the same as an array of strings, if it is in the JSON form */
	json_t *documents; /* of {word, name, body, expands}; `word` is the <<NAME in `text` */
};

struct instructions {
	struct instruction *items;
	size_t count;
	char escape;
};

/* Free `out` even after a failure, whose message starts with the line. */
int instructions_read(const char *text, size_t len, struct instructions *out, struct error *err);
void instructions_free(struct instructions *instructions);

/* Cuts "KEYWORD --options text" into `out`, which must be zeroed but for its line. */
int instruction_parse(const char *text, char escape, struct instruction *out, struct error *err);
void instruction_free(struct instruction *instruction);
