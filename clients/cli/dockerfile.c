/*
 * dockerfile.c - the order of instructions, variables, and the instructions that only set
 * something. Runs in: redoubt.
 */
#include <string.h>
#include <strings.h>

#include "dockerfile_stage.h"
#include "text.h"

#define PLATFORM "linux/amd64"
#define PORTS_MAX 64
#define OTHER_WAY "build the image with Docker, and use `redoubt template create-from-image`"

json_t *stage_add_step(struct stage *stage, const struct instruction *in, const char *type,
		       json_t *args)
{
	json_t *step = json_pack("{si ss so}", "line", in->line, "type", type, "args", args);

	json_array_append_new(json_object_get(stage->plan, "steps"), step);
	return step;
}

void stage_note_no_effect(struct stage *stage, const struct instruction *in, const char *what)
{
	json_array_append_new(
		json_object_get(stage->plan, "notes"),
		json_sprintf("line %u: %s has no effect on a template", in->line, what));
}

int stage_expand_into(struct stage *stage, const char *word, json_t *array, struct error *err)
{
	AUTO_FREE char *text = words_expand(word, &stage->scope, err);

	if (!text)
		return -1;
	if (json_array_append_new(array, json_string(text)) < 0)
		return fail(err, ERR_INVALID, "a variable's value is not UTF-8");
	return 0;
}

json_t *stage_base(struct stage *stage, struct error *err)
{
	if (!stage->base)
		stage->base = stage->dockerfile->describe(stage->dockerfile,
							  member_text(stage->plan, "from"), err);
	return stage->base;
}

static bool has_begun(const struct stage *stage)
{
	return json_object_get(stage->plan, "from");
}

static int look_up(struct scope *scope, const char *name, const char **value, struct error *err)
{
	struct stage *stage = CONTAINER_OF(scope, struct stage, scope);
	const json_t *found =
		json_object_get(has_begun(stage) ? stage->args : stage->globals, name);

	if (!found)
		found = json_object_get(stage->env, name);
	if (!found && has_begun(stage)) {
		if (!stage_base(stage, err))
			return -1;
		found = json_object_get(json_object_get(stage->base, "env"), name);
	}
	*value = json_string_value(found);
	if (!found && has_begun(stage) && strcmp(name, "PATH") == 0)
		*value = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
	return 0;
}

static int check_platform(struct stage *stage, const struct instruction *in, struct error *err)
{
	AUTO_FREE char *platform =
		words_expand(member_text(in->options, "platform"), &stage->scope, err);

	if (!platform)
		return -1;
	if (*platform && strcasecmp(platform, PLATFORM) != 0 && strcasecmp(platform, "amd64") != 0)
		return fail(err, ERR_UNSUPPORTED, "sandboxes are " PLATFORM ", not %.40s",
			    platform);
	return 0;
}

static int take_from(struct stage *stage, const struct instruction *in, struct error *err)
{
	AUTO_JSON json_t *words = words_split(in->text, stage->scope.escape);
	const size_t count = json_array_size(words);
	AUTO_FREE char *from = NULL;

	if (count != 1 && (count != 3 || strcasecmp(item_text(words, 1), "AS") != 0))
		return fail(err, ERR_INVALID, "FROM takes an image, and optionally AS NAME");
	from = words_expand(item_text(words, 0), &stage->scope, err);
	if (!from || check_platform(stage, in, err) < 0)
		return -1;
	if (!*from)
		return fail(err, ERR_INVALID, "%.60s is empty: give it with --build-arg", in->text);
	if (strcmp(from, "scratch") == 0)
		return fail(err, ERR_UNSUPPORTED, "FROM scratch is not supported: " OTHER_WAY);
	return member_set_text(stage->plan, "from", from, err);
}

static int declare_arg(struct stage *stage, const char *word, struct error *err)
{
	AUTO_FREE char *name = xmemdup(word, strcspn(word, "="));
	json_t *value = json_object_get(stage->dockerfile->build_args, name);
	AUTO_JSON json_t *expanded = json_array();

	if (!*name)
		return fail(err, ERR_INVALID, "ARG needs a name before the =");
	json_object_del(stage->unused, name);
	if (!value && word[strlen(name)] &&
	    stage_expand_into(stage, word + strlen(name) + 1, expanded, err) < 0)
		return -1;
	if (!value)
		value = word[strlen(name)] ? json_array_get(expanded, 0)
					   : json_object_get(stage->globals, name);
	if (value)
		json_object_set(has_begun(stage) ? stage->args : stage->globals, name, value);
	return 0;
}

static int take_arg(struct stage *stage, const struct instruction *in, struct error *err)
{
	AUTO_JSON json_t *words = words_split(in->text, stage->scope.escape);

	for (size_t i = 0; i < json_array_size(words); i++)
		if (declare_arg(stage, item_text(words, i), err) < 0)
			return -1;
	return 0;
}

static int expand_pair(struct stage *stage, const char *text, size_t name_len, const char *value,
		       json_t *pairs, struct error *err)
{
	AUTO_FREE char *name = xmemdup(text, name_len);
	const char *expanded;

	if (stage_expand_into(stage, name, pairs, err) < 0)
		return -1;
	expanded = item_text(pairs, json_array_size(pairs) - 1);
	if (!*expanded || strchr(expanded, '='))
		return fail(err, ERR_INVALID, "\"%.60s\" cannot be a variable's name", expanded);
	return stage_expand_into(stage, value, pairs, err);
}

/* Either NAME=VALUE..., or the older NAME VALUE, whose value is the rest of the line. */
static int expand_pairs(struct stage *stage, const char *text, json_t *pairs, struct error *err)
{
	AUTO_JSON json_t *words = words_split(text, stage->scope.escape);
	const size_t len = strcspn(text, BLANKS);

	if (!memchr(text, '=', len) && text[len])
		return expand_pair(stage, text, len, text + len + strspn(text + len, BLANKS), pairs,
				   err);
	for (size_t i = 0; i < json_array_size(words); i++) {
		const char *word = item_text(words, i), *sign = strchr(word, '=');

		if (!sign)
			return fail(err, ERR_INVALID, "\"%.60s\" is not NAME=VALUE", word);
		if (expand_pair(stage, word, (size_t)(sign - word), sign + 1, pairs, err) < 0)
			return -1;
	}
	return 0;
}

/* Each value sees the variables as they were before the instruction. */
static int take_env(struct stage *stage, const struct instruction *in, struct error *err)
{
	AUTO_JSON json_t *pairs = json_array();

	if (expand_pairs(stage, in->text, pairs, err) < 0)
		return -1;
	for (size_t i = 0; i < json_array_size(pairs); i += 2) {
		json_object_del(stage->args, item_text(pairs, i));
		json_object_set(stage->env, item_text(pairs, i), json_array_get(pairs, i + 1));
	}
	stage_add_step(stage, in, "ENV", json_incref(pairs));
	return 0;
}

static int take_setting(struct stage *stage, const struct instruction *in, struct error *err)
{
	AUTO_JSON json_t *args = json_array();

	if (stage_expand_into(stage, in->text, args, err) < 0)
		return -1;
	if (!*item_text(args, 0))
		return fail(err, ERR_INVALID, "%s %.60s comes to nothing", in->keyword, in->text);
	stage_add_step(stage, in, in->keyword, json_incref(args));
	return 0;
}

/* PORT[-PORT][/tcp|/udp] */
static int expose(struct stage *stage, const struct instruction *in, char *word, struct error *err)
{
	json_t *ports = json_object_get(stage->plan, "ports");
	char *range = strsep(&word, "/");
	const char *start = strsep(&range, "-");
	uint64_t first, last;

	if (text_number(start, 1, UINT16_MAX, &first, err) < 0 ||
	    text_number(range ? range : start, first, UINT16_MAX, &last, err) < 0)
		return fail_wrap(err, "EXPOSE");
	if (word && strcasecmp(word, "udp") == 0) {
		stage_note_no_effect(stage, in, "a UDP port");
		return 0;
	}
	if (word && strcasecmp(word, "tcp") != 0)
		return fail(err, ERR_INVALID, "a port's protocol is tcp or udp, not %.20s", word);
	if (json_array_size(ports) + last - first >= PORTS_MAX)
		return fail(err, ERR_UNSUPPORTED, "a template exposes at most %d ports", PORTS_MAX);
	while (first <= last)
		json_array_append_new(ports, json_integer((json_int_t)first++));
	return 0;
}

static int take_expose(struct stage *stage, const struct instruction *in, struct error *err)
{
	AUTO_FREE char *text = words_expand(in->text, &stage->scope, err);

	if (!text)
		return -1;
	for (char *rest = text, *word; (word = strsep(&rest, BLANKS));)
		if (*word && expose(stage, in, word, err) < 0)
			return -1;
	return 0;
}

static int take_inert(struct stage *stage, const struct instruction *in, UNUSED struct error *err)
{
	stage_note_no_effect(stage, in, in->keyword);
	return 0;
}

static const struct kind {
	const char *keyword;
	instruction_fn *take;
	const char *options; /* each between blanks */
} kinds[] = {
	{ "FROM", take_from, " platform " },
	{ "ARG", take_arg, "" },
	{ "ENV", take_env, "" },
	{ "WORKDIR", take_setting, "" },
	{ "USER", take_setting, "" },
	{ "EXPOSE", take_expose, "" },
	{ "RUN", stage_run, "" },
	{ "SHELL", stage_shell, "" },
	{ "ENTRYPOINT", stage_entrypoint, "" },
	{ "CMD", stage_cmd, "" },
	{ "HEALTHCHECK", stage_healthcheck,
	  " interval timeout start-period start-interval retries " },
	{ "COPY", stage_copy, " chown chmod link " },
	{ "ADD", stage_copy, " chown chmod link " },
	{ "LABEL", take_inert, "" },
	{ "MAINTAINER", take_inert, "" },
	{ "STOPSIGNAL", take_inert, "" },
	{ "VOLUME", take_inert, "" },
};

static const struct kind *kind_of(const struct instruction *in)
{
	for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
		if (strcmp(kinds[i].keyword, in->keyword) == 0)
			return &kinds[i];
	return NULL;
}

/* What can be told without the base, so that a pull is never spent on a file that must fail. */
static int check(const struct instruction *in, bool follows_from, struct error *err)
{
	const struct kind *kind = kind_of(in);
	const char *name;
	json_t *value;

	if (strcmp(in->keyword, "ONBUILD") == 0)
		return fail(err, ERR_UNSUPPORTED, "ONBUILD is not supported: " OTHER_WAY);
	if (!kind)
		return fail(err, ERR_INVALID, "\"%s\" is not an instruction", in->keyword);
	if (kind->take == take_from && follows_from)
		return fail(err, ERR_UNSUPPORTED, "a second FROM is not supported: " OTHER_WAY);
	if (kind->take != take_from && kind->take != take_arg && !follows_from)
		return fail(err, ERR_INVALID, "%s comes before FROM", in->keyword);
	json_object_foreach(in->options, name, value) {
		AUTO_FREE char *spaced = xasprintf(" %s ", name);

		if (!strstr(kind->options, spaced))
			return fail(err, ERR_UNSUPPORTED,
				    "%s --%.40s is not supported: do without it, or " OTHER_WAY,
				    in->keyword, name);
	}
	return *in->text ? 0 : fail(err, ERR_INVALID, "%s needs an argument", in->keyword);
}

static int take_all(struct stage *stage, const struct instructions *all, struct error *err)
{
	bool has_from = false;

	for (size_t i = 0; i < all->count; i++) {
		if (check(&all->items[i], has_from, err) < 0)
			return fail_wrap(err, "line %u", all->items[i].line);
		has_from |= strcmp(all->items[i].keyword, "FROM") == 0;
	}
	if (!has_from)
		return fail(err, ERR_INVALID, "it has no FROM");
	for (size_t i = 0; i < all->count; i++)
		if (kind_of(&all->items[i])->take(stage, &all->items[i], err) < 0)
			return fail_wrap(err, "line %u", all->items[i].line);
	if (json_object_size(stage->unused))
		return fail(err, ERR_INVALID, "it has no ARG %.60s, which --build-arg sets",
			    json_object_iter_key(json_object_iter(stage->unused)));
	return stage_plan_start(stage, err);
}

/* Docker gives these to RUN without an ARG. */
static void declare_proxies(struct stage *stage)
{
	static const char *const names[] = { "http_proxy", "https_proxy", "ftp_proxy", "no_proxy",
					     "all_proxy" };
	const char *name;
	json_t *value;

	json_object_foreach(stage->dockerfile->build_args, name, value) {
		bool is_proxy = false;

		for (size_t i = 0; i < ARRAY_LEN(names); i++)
			is_proxy |= strcasecmp(name, names[i]) == 0;
		json_object_set(is_proxy ? stage->args : stage->unused, name, value);
	}
}

static void close_stage(struct stage *stage)
{
	json_t *const all[] = { stage->plan,  stage->base,	 stage->globals,
				stage->args,  stage->env,	 stage->unused,
				stage->shell, stage->entrypoint, stage->cmd };

	for (size_t i = 0; i < ARRAY_LEN(all); i++)
		json_decref(all[i]);
}

json_t *dockerfile_plan(struct dockerfile *dockerfile, struct error *err)
{
	struct stage stage = {
		.dockerfile = dockerfile,
		.scope.look_up = look_up,
		.plan = json_pack("{s[] s[] s[]}", "steps", "ports", "notes"),
		.globals = json_pack("{ss ss ss ss ss ss}", "TARGETPLATFORM", PLATFORM, "TARGETOS",
				     "linux", "TARGETARCH", "amd64", "BUILDPLATFORM", PLATFORM,
				     "BUILDOS", "linux", "BUILDARCH", "amd64"),
		.args = json_object(),
		.env = json_object(),
		.unused = json_object(),
		.shell = json_pack("[ss]", "/bin/sh", "-c"),
	};
	struct instructions all;
	json_t *plan = NULL;

	declare_proxies(&stage);
	if (instructions_read(dockerfile->text, dockerfile->len, &all, err) == 0) {
		stage.scope.escape = all.escape;
		if (take_all(&stage, &all, err) == 0)
			plan = json_incref(stage.plan);
	}
	instructions_free(&all);
	close_stage(&stage);
	return plan;
}
