/*
 * dockerfile_commands.c - the instructions that name a command: RUN, SHELL, ENTRYPOINT, CMD and
 * HEALTHCHECK.
 * Runs in: redoubt.
 *
 * The appliance gives a verbatim step to /bin/sh -c. A command of nothing but quoted words runs
 * even in an image that has no shell, so that is what the JSON form becomes.
 */
#include <string.h>

#include "dockerfile_stage.h"
#include "text.h"

#define NAME_START "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

static json_t *through_shell(const struct stage *stage, const char *script)
{
	json_t *argv = json_copy(stage->shell);

	json_array_append_new(argv, json_string(script));
	return argv;
}

static json_t *argv_of(const struct stage *stage, const struct instruction *in)
{
	return in->list ? json_copy(in->list) : through_shell(stage, in->text);
}

/* These two take `argv`. */
static json_t *command_of(json_t *argv)
{
	AUTO_BUF struct buf out = { 0 };

	for (size_t i = 0; i < json_array_size(argv); i++) {
		buf_printf(&out, "%s", i ? " " : "");
		words_quote(&out, item_text(argv, i));
	}
	json_decref(argv);
	return json_stringn((const char *)out.data, out.len);
}

static json_t *script_of(json_t *argv)
{
	json_t *script;

	if (json_array_size(argv) != 3 || strcmp(item_text(argv, 0), "/bin/sh") != 0 ||
	    strcmp(item_text(argv, 1), "-c") != 0 || !*item_text(argv, 2))
		return command_of(argv);
	script = json_incref(json_array_get(argv, 2));
	json_decref(argv);
	return script;
}

/* An ARG is a variable of each RUN, and is not kept in the template. */
static json_t *with_args(json_t *args, const json_t *script)
{
	AUTO_BUF struct buf out = { 0 };
	const char *name;
	json_t *value;

	json_object_foreach(args, name, value) {
		/* No shell can set, or read, any other name. */
		if (!strchr(NAME_START, *name) || name[strspn(name, NAME_START "0123456789")])
			continue;
		buf_printf(&out, "export %s=", name);
		words_quote(&out, json_string_value(value));
		buf_printf(&out, "; ");
	}
	buf_printf(&out, "%s", json_string_value(script));
	return json_stringn((const char *)out.data, out.len);
}

static json_t *argv_of_documents(const struct stage *stage, const struct instruction *in)
{
	static const char run_as_file[] =
		"f=$(mktemp) && printf %s \"$0\" >\"$f\" && chmod 700 \"$f\" && \"$f\"; "
		"s=$?; rm -f \"$f\"; exit $s";
	const json_t *first = json_array_get(in->documents, 0);
	const char *body = member_text(first, "body");
	AUTO_BUF struct buf script = { 0 };
	AUTO_FREE char *text = NULL;

	if (strcmp(in->text, member_text(first, "word")) == 0)
		return strncmp(body, "#!", 2) == 0
			       ? json_pack("[ssss]", "/bin/sh", "-c", run_as_file, body)
			       : through_shell(stage, body);
	buf_printf(&script, "%s", in->text);
	for (size_t i = 0; i < json_array_size(in->documents); i++) {
		const json_t *document = json_array_get(in->documents, i);

		buf_printf(&script, "\n%s%s", member_text(document, "body"),
			   member_text(document, "name"));
	}
	text = text_of(&script);
	return through_shell(stage, text);
}

static int require_words(const struct instruction *in, struct error *err)
{
	if (in->list && !json_array_size(in->list))
		return fail(err, ERR_INVALID, "%s needs a command", in->keyword);
	return 0;
}

int stage_run(struct stage *stage, const struct instruction *in, struct error *err)
{
	AUTO_JSON json_t *script = NULL;

	if (require_words(in, err) < 0)
		return -1;
	script = script_of(json_array_size(in->documents) ? argv_of_documents(stage, in)
							  : argv_of(stage, in));
	stage_add_step(stage, in, "RUN", json_pack("[o]", with_args(stage->args, script)));
	return 0;
}

static int replace(json_t **slot, json_t *value)
{
	json_decref(*slot);
	*slot = value;
	return 0;
}

int stage_shell(struct stage *stage, const struct instruction *in, struct error *err)
{
	if (!json_array_size(in->list))
		return fail(err, ERR_INVALID,
			    "SHELL takes a JSON list, such as [\"bash\", \"-c\"]");
	return replace(&stage->shell, json_copy(in->list));
}

int stage_entrypoint(struct stage *stage, const struct instruction *in, UNUSED struct error *err)
{
	return replace(&stage->entrypoint, argv_of(stage, in));
}

int stage_cmd(struct stage *stage, const struct instruction *in, UNUSED struct error *err)
{
	return replace(&stage->cmd, argv_of(stage, in));
}

static int take_check(struct stage *stage, const struct instruction *check, struct error *err)
{
	json_object_del(stage->plan, "readyCmd");
	if (strcmp(check->keyword, "NONE") == 0 && !*check->text)
		return 0;
	if (strcmp(check->keyword, "CMD") != 0 || !*check->text || json_object_size(check->options))
		return fail(err, ERR_INVALID, "HEALTHCHECK takes CMD and a command, or NONE");
	if (require_words(check, err) < 0)
		return -1;
	return json_object_set_new(stage->plan, "readyCmd", command_of(argv_of(stage, check)));
}

int stage_healthcheck(struct stage *stage, const struct instruction *in, struct error *err)
{
	struct instruction check = { .line = in->line };
	int result = instruction_parse(in->text, stage->scope.escape, &check, err);

	if (result == 0)
		result = take_check(stage, &check, err);
	instruction_free(&check);
	if (json_object_size(in->options))
		stage_note_no_effect(stage, in, "HEALTHCHECK's timing");
	return result;
}

/* A CMD goes to the base's ENTRYPOINT, but a new ENTRYPOINT drops the base's CMD. */
int stage_plan_start(struct stage *stage, struct error *err)
{
	AUTO_JSON json_t *argv = json_array();

	if (!stage->entrypoint && !stage->cmd)
		return 0;
	if (!stage->entrypoint && !stage_base(stage, err))
		return -1;
	json_array_extend(argv, stage->entrypoint ? stage->entrypoint
						  : json_object_get(stage->base, "entrypoint"));
	json_array_extend(argv, stage->cmd);
	for (size_t i = 0; i < json_array_size(argv); i++)
		if (!json_is_string(json_array_get(argv, i)))
			return fail(err, ERR_INVALID,
				    "the base's entrypoint is not a list of words");
	if (json_array_size(argv))
		json_object_set_new(stage->plan, "startCmd", command_of(json_incref(argv)));
	return 0;
}
