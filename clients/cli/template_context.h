/*
 * template_context.h - the folder that a Dockerfile copies from, and the tar for each COPY.
 */
#pragma once

#include <jansson.h>

#include "ignore.h"

struct template_context {
	char *root; /* a real path; NULL if there is no folder */
	struct ignore ignore;
};

/*
 * `folder` may be NULL. The patterns are those of DOCKERFILE.dockerignore if `dockerfile`, which
 * may be NULL, has such a file beside it, or else the folder's .dockerignore. Close it even on
 * failure.
 */
int template_context_open(struct template_context *context, const char *folder,
			  const char *dockerfile, struct error *err);
void template_context_close(struct template_context *context);

/*
 * Writes the tar of a plan's COPY to `fd`, and completes the step's args and its `filesHash`, which
 * does not depend on any file's time or owner. Gives how many sources matched.
 */
int template_context_pack(const struct template_context *context, json_t *step, int fd,
			  struct error *err);
