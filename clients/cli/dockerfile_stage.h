/*
 * dockerfile_stage.h - the state of a Dockerfile that is being read, for dockerfile.c and the files
 * that have its instructions.
 */
#pragma once

#include "client.h"
#include "dockerfile.h"
#include "dockerfile_lines.h"
#include "dockerfile_words.h"

struct stage {
	struct dockerfile *dockerfile;
	struct scope scope;
	json_t *plan;
	json_t *base; /* once it has been described */
	json_t *globals; /* the ARGs before FROM */
	json_t *args, *env; /* a name is in whichever set it last */
	json_t *unused; /* of the build's arguments */
	json_t *shell, *entrypoint, *cmd; /* arrays; the last two are NULL until they are set */
};

static inline const char *item_text(const json_t *array, size_t index)
{
	return json_string_value(json_array_get(array, index));
}

typedef int instruction_fn(struct stage *stage, const struct instruction *in, struct error *err);

/* dockerfile.c */
/* Gives the step, which the plan owns. Takes `args`. */
json_t *stage_add_step(struct stage *stage, const struct instruction *in, const char *type,
		       json_t *args);
void stage_note_no_effect(struct stage *stage, const struct instruction *in, const char *what);
/* Appends the expansion of `word` to an array. */
int stage_expand_into(struct stage *stage, const char *word, json_t *array, struct error *err);
/* Gives the base's description, which the stage owns, or NULL. */
json_t *stage_base(struct stage *stage, struct error *err);

/* dockerfile_commands.c */
instruction_fn stage_run, stage_shell, stage_entrypoint, stage_cmd, stage_healthcheck;
int stage_plan_start(struct stage *stage, struct error *err);

/* dockerfile_copy.c */
instruction_fn stage_copy;
