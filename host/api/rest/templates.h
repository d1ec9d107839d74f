/*
 * templates.h - what the handlers of templates and of their builds share.
 */
#pragma once

#include "handlers.h"

#define DEFAULT_TAG "default"
#define UPLOADS_PATH "/redoubt/v1/uploads"

/* A build, in E2B's words and ours. Reads its tags from `tail`. */
json_t *templates_describe_build(const struct control_template *build, struct reader *tail);
const char *templates_status_name(uint8_t status);

/* A message about the template that the path names, and the build if it names one. */
int templates_message(const struct request *req, enum control_op op,
		      struct control_request *message, struct error *err);
/* Appends the body's `tags` as a list. */
void templates_read_tags(struct fields *f, json_t *body, struct buf *out);

/* Checks the body that starts a build, and appends it in the one form that `builder` reads. */
int build_request_read(json_t *body, struct buf *out, struct error *err);
/* Whether it may name an upload. */
bool build_request_is_hash(const char *text);
