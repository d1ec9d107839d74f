/*
 * description.h - how a template's commands run: what its image said, as its steps have changed it.
 * template_control.h has the encoding.
 */
#pragma once

#include "lib/error.h"
#include "words.h"

/* A zeroed one may be freed. In any other, no field is NULL. */
struct description {
	char *user, *workdir;
	json_t *env; /* an object */
	json_t *entrypoint, *cmd, *ports; /* arrays */
	char *start, *ready, *from;
	char *start_user, *start_workdir; /* of the start and ready commands */
	json_t *start_ports; /* which are waited for if there is no ready command */
};

/* As under Docker, an image that says nothing runs as root, in /. */
int description_read_image(struct description *description, struct reader config,
			   struct error *err);
int description_read(struct description *description, struct reader bytes, struct error *err);
/* Fails if it is over DESCRIPTION_MAX. */
int description_write(const struct description *description, struct buf *out, struct error *err);
/* Appends its variables as a list of NAME=value. */
void description_write_env(const struct description *description, struct buf *out);

/* Replaces one of its texts by a copy of `text`. */
void description_set(char **field, const char *text);
void description_free(struct description *description);
#define AUTO_DESCRIPTION __attribute__((cleanup(description_free)))
