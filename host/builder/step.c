/*
 * step.c - ENV, WORKDIR and USER, and the keys of the cache.
 * Runs in: builder. Trusts: `api` to have refused a step of the wrong shape, but not for safety.
 */
#include "step.h"

#include <openssl/sha.h>
#include <stdio.h>
#include <string.h>

#include "expand.h"
#include "lib/log.h"

#define TITLE_LEN_MAX 200

static const char *const type_names[STEP_TYPE_COUNT] = { "COPY", "RUN", "ENV", "WORKDIR", "USER" };

static const char *text_of(const json_t *object, const char *name)
{
	const char *text = json_string_value(json_object_get(object, name));

	return text ? text : "";
}

/* A command is its shell's to expand, and a source has been found by the client already. */
static bool is_expanded(const struct step *step, size_t index)
{
	if (step->is_verbatim || step->type == STEP_RUN)
		return false;
	if (step->type == STEP_ENV)
		return index % 2;
	return step->type != STEP_COPY || index > 0;
}

/* As in a Dockerfile, all of one step's arguments see the variables from before it. */
static int take_args(struct step *step, const json_t *args, const json_t *env, struct error *err)
{
	size_t len = 0;

	step->args = json_array();
	for (size_t i = 0; i < json_array_size(args); i++) {
		const char *given = words_at(args, i);
		AUTO_FREE char *arg =
			is_expanded(step, i) ? expand_text(given, env, err) : xstrdup(given);

		if (!arg)
			return -1;
		len += strlen(arg);
		if (len > CONTROL_TAIL_MAX)
			return fail(err, ERR_INVALID, "its arguments are over the limit of %lu KiB",
				    CONTROL_TAIL_MAX / KIB);
		words_add(step->args, arg);
	}
	return 0;
}

static int apply(const struct step *step, struct description *description, struct error *err)
{
	const char *first = words_at(step->args, 0);
	AUTO_BUF struct buf encoded = { 0 };
	AUTO_FREE char *path = NULL;

	if (step_is_costly(step))
		return 0;
	if (step->type != STEP_ENV && !*first)
		return fail(err, ERR_INVALID, "its argument is empty once variables are expanded");
	if (step->type == STEP_USER)
		description_set(&description->user, first);
	if (step->type == STEP_WORKDIR) {
		path = expand_path(description->workdir, first);
		description_set(&description->workdir, path);
	}
	for (size_t i = 0; step->type == STEP_ENV && i < json_array_size(step->args); i += 2)
		json_object_set_nocheck(description->env, words_at(step->args, i),
					json_array_get(step->args, i + 1));
	return description_write(description, &encoded, err);
}

int step_take(struct step *step, const json_t *json, struct description *description,
	      struct error *err)
{
	*step = (struct step){
		.force = json_is_true(json_object_get(json, "force")),
		.is_verbatim = json_is_true(json_object_get(json, "verbatim")),
		.files_hash = text_of(json, "filesHash"),
	};
	while (strcmp(type_names[step->type], text_of(json, "type")) != 0)
		if (++step->type == STEP_TYPE_COUNT)
			return fail(err, ERR_INVALID, "its type is unknown");
	if (take_args(step, json_object_get(json, "args"), description->env, err) < 0)
		return -1;
	return apply(step, description, err);
}

void step_free(struct step *step)
{
	json_decref(step->args);
	step->args = NULL;
}

bool step_is_costly(const struct step *step)
{
	return step->type == STEP_COPY || step->type == STEP_RUN;
}

static bool is_in_title(const struct step *step, size_t index)
{
	return step->type == STEP_ENV ? index % 2 == 0 : index < (step->type == STEP_COPY ? 2 : 1);
}

char *step_title(const struct step *step)
{
	AUTO_BUF struct buf title = { 0 };
	const char *text;
	size_t len;

	buf_printf(&title, "%s", type_names[step->type]);
	for (size_t i = 0; i < json_array_size(step->args); i++)
		if (is_in_title(step, i))
			buf_printf(&title, " %s", words_at(step->args, i));
	buf_u8(&title, '\0');
	text = (const char *)title.data;
	len = MIN(strcspn(text, "\r\n"), TITLE_LEN_MAX);
	while ((text[len] & 0xc0) == 0x80) /* within a character */
		len--;
	return xasprintf("%.*s%s", (int)len, text, text[len] ? " ..." : "");
}

static void set_key(char key[BUILDER_HASH_SIZE], const struct buf *bytes)
{
	uint8_t digest[SHA256_DIGEST_LENGTH];

	if (!SHA256(bytes->data, bytes->len, digest))
		log_fatal("SHA-256 failed");
	for (size_t i = 0; i < sizeof(digest); i++)
		snprintf(key + 2 * i, 3, "%02x", digest[i]);
}

void step_key_begin(char key[BUILDER_HASH_SIZE], const char *root,
		    const struct description *description)
{
	AUTO_BUF struct buf bytes = { 0 };

	buf_text(&bytes, root);
	buf_text(&bytes, description->user);
	buf_text(&bytes, description->workdir);
	description_write_env(description, &bytes);
	set_key(key, &bytes);
}

void step_key_add(char key[BUILDER_HASH_SIZE], const struct step *step)
{
	AUTO_BUF struct buf bytes = { 0 };

	buf_text(&bytes, key);
	buf_u8(&bytes, (uint8_t)step->type);
	buf_u8(&bytes, step->is_verbatim);
	buf_text(&bytes, step->files_hash);
	words_write(&bytes, step->args);
	set_key(key, &bytes);
}
