/*
 * dockerfile.h - turns a Dockerfile of one stage into the steps of E2B's build API, with the
 * meaning that Docker gives it. What cannot have that meaning is refused.
 */
#pragma once

#include <jansson.h>

#include "lib/error.h"

#define DOCKERFILE_MAX MIB

struct dockerfile {
	const char *text;
	size_t len;
	json_t *build_args; /* an object, or NULL. Each must be used */
	/*
	 * Gives the `env` and `entrypoint` of what FROM names, or NULL. That may take a pull, so it
	 * is called only if they matter, and at most once.
	 */
	json_t *(*describe)(struct dockerfile *dockerfile, const char *from, struct error *err);
};

/*
 * Gives a plan, or NULL with a message that starts with the line:
 *
 *   from       FROM's argument
 *   steps      each with its `line`, and E2B's `type` and `args`, to be taken verbatim. A COPY
 *              has yet to be packed: it has `sources`, patterns in the build's folder; `documents`,
 *              the text of files by their names; and `isAdd`
 *   ports      EXPOSE's
 *   startCmd   ENTRYPOINT and CMD, if the file has either
 *   readyCmd   HEALTHCHECK's command, if it has one
 *   notes      lines for the user, on what has no effect
 */
json_t *dockerfile_plan(struct dockerfile *dockerfile, struct error *err);
