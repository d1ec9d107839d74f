/*
 * expand.h - variables in a step's arguments, which the SDKs leave to the server.
 */
#pragma once

#include <jansson.h>

#include "lib/error.h"

/*
 * Replaces $NAME, ${NAME}, ${NAME:-word} and ${NAME:+word}, the last two also without the colon, by
 * what the object `env` has. "\$" is a dollar sign, and nothing else is special. The caller frees
 * the result, which is NULL on failure.
 */
char *expand_text(const char *text, const json_t *env, struct error *err);
/* Makes `path` absolute, and tidies it by its text alone. The caller frees it. */
char *expand_path(const char *directory, const char *path);
