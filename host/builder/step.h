/*
 * step.h - one step of a build, as far as it can be worked out with no microVM.
 */
#pragma once

#include "description.h"
#include "lib/builder_protocol.h"

enum step_type { STEP_COPY, STEP_RUN, STEP_ENV, STEP_WORKDIR, STEP_USER, STEP_TYPE_COUNT };

struct step {
	enum step_type type;
	bool force;
	bool is_verbatim; /* its client has read it as Docker does */
	const char *files_hash;
	json_t *args; /* with their variables expanded */
};

/* Reads one of the request's steps, and makes its change to `description`. */
int step_take(struct step *step, const json_t *json, struct description *description,
	      struct error *err);
void step_free(struct step *step);
#define AUTO_STEP __attribute__((cleanup(step_free)))

/* Whether the files after it are cached. */
bool step_is_costly(const struct step *step);
/* Gives a line for the log, to be freed. It has no variable's value. */
char *step_title(const struct step *step);

/* A cache key stands for the root, how commands run on it, and each step so far. */
void step_key_begin(char key[BUILDER_HASH_SIZE], const char *root,
		    const struct description *description);
void step_key_add(char key[BUILDER_HASH_SIZE], const struct step *step);
