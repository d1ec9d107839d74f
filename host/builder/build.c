/*
 * build.c - the order of a build. The steps are first read through with no microVM, to find their
 * mistakes and their keys. If any is a RUN or a COPY they are then run, from the last one that is
 * cached, and the tree is flattened. Otherwise the final microVM is the only one.
 * Runs in: builder. Trusts: the supervisor, and nothing in the request.
 */
#include "build.h"

#include <stdio.h>
#include <string.h>

#include "command.h"
#include "copy.h"
#include "errand.h"
#include "flatten.h"
#include "guest.h"
#include "lib/reference.h"
#include "start.h"
#include "step.h"

/* What the SDKs build on unless told otherwise, and the account that their programs expect. */
#define SDK_BASE_IMAGE "e2bdev/base:latest"
#define SDK_USER "user"

struct checkpoint {
	char key[BUILDER_HASH_SIZE];
	bool is_usable; /* its step is costly, and none up to it is forced */
};

struct build {
	const json_t *request, *steps;
	size_t count;
	struct errand_result base; /* with its configuration or description */
	bool is_of_image;
	struct description description;

	struct checkpoint *checkpoints; /* after each step */
	const char *tree_key; /* NULL if there is nothing to flatten */
	bool is_forced; /* any step is */

	int gate;
	char stage[BUILD_STEP_SIZE]; /* as failed_step is */
	char *title; /* of the step in hand, or NULL */
	struct output output;
};

static const char *text_of(const json_t *object, const char *name)
{
	const char *text = json_string_value(json_object_get(object, name));

	return text ? text : "";
}

static bool is_set(const struct build *build, const char *name)
{
	return json_is_true(json_object_get(build->request, name));
}

static int from_template(struct build *build, const char *name, struct error *err)
{
	AUTO_BUF struct buf tail = { 0 };

	buf_text(&tail, name);
	return errand_ask(&(struct builder_request){ .op = BUILDER_FROM_TEMPLATE }, &tail,
			  &build->base, err);
}

static int from_image(struct build *build, const char *name, struct error *err)
{
	const json_t *login = json_object_get(build->request, "fromImageRegistry");
	struct builder_request request = { BUILDER_FROM_IMAGE, .force = is_set(build, "force") };
	AUTO_BUF struct buf tail = { 0 };
	struct reference reference;

	if (reference_parse(name, &reference, err) < 0)
		return -1;
	request.is_local = strcmp(reference_format(&reference).text, SDK_BASE_IMAGE) == 0;
	buf_text(&tail, name);
	buf_text(&tail, text_of(login, "username"));
	buf_text(&tail, text_of(login, "password"));
	build->is_of_image = errand_ask(&request, &tail, &build->base, err) == 0;
	if (build->is_of_image || !request.is_local || err->kind != ERR_NOT_FOUND)
		return build->is_of_image ? 0 : -1;
	errand_log(BUILD_INFO, "The built-in template base stands in for %s.", name);
	return from_template(build, "base", err);
}

/* Sets the description to what it is before the first step. */
static int rewind_description(struct build *build, struct error *err)
{
	const struct reader bytes = buf_reader(&build->base.tail);

	description_free(&build->description);
	return build->is_of_image ? description_read_image(&build->description, bytes, err)
				  : description_read(&build->description, bytes, err);
}

static const char *origin(const struct build *build)
{
	const char *image = text_of(build->request, "fromImage");

	return *image ? image : text_of(build->request, "fromTemplate");
}

static int find_base(struct build *build, struct error *err)
{
	const bool is_image = *text_of(build->request, "fromImage");

	errand_log(BUILD_INFO, "FROM %s%s", is_image ? "" : "template ", origin(build));
	if ((is_image ? from_image : from_template)(build, origin(build), err) < 0)
		return -1;
	return rewind_description(build, err);
}

static void enter_stage(struct build *build, const char *stage)
{
	TEXT_COPY(build->stage, stage);
	free(build->title);
	build->title = NULL;
	output_clear(&build->output);
}

static int take_step(struct build *build, size_t index, struct step *step, struct error *err)
{
	AUTO_FREE char *number = xasprintf("%zu", index + 1);
	const json_t *json = json_array_get(build->steps, index);

	enter_stage(build, number);
	build->title = xstrdup(text_of(json, "type"));
	if (step_take(step, json, &build->description, err) < 0)
		return -1;
	free(build->title);
	build->title = step_title(step);
	return 0;
}

static int plan(struct build *build, struct error *err)
{
	char key[BUILDER_HASH_SIZE];
	bool is_costly = false;

	step_key_begin(key, build->base.root, &build->description);
	build->checkpoints = xcalloc(build->count + 1, sizeof(*build->checkpoints));
	build->is_forced = is_set(build, "force");
	for (size_t i = 0; i < build->count; i++) {
		struct checkpoint *checkpoint = &build->checkpoints[i];
		AUTO_STEP struct step step = { 0 };

		if (take_step(build, i, &step, err) < 0)
			return -1;
		step_key_add(key, &step);
		TEXT_COPY(checkpoint->key, key);
		build->is_forced |= step.force;
		is_costly |= step_is_costly(&step);
		checkpoint->is_usable = step_is_costly(&step) && !build->is_forced;
		if (is_costly && step.type != STEP_ENV)
			build->tree_key = checkpoint->key;
	}
	enter_stage(build, "base");
	return 0;
}

static int ask_with_key(enum builder_op op, const char *key, struct errand_result *result,
			struct error *err)
{
	struct builder_request request = { .op = op };

	TEXT_COPY(request.hash, key);
	return errand_ask(&request, NULL, result, err);
}

static int boot(struct build *build, const struct builder_request *request, struct error *err)
{
	AUTO_RESULT struct errand_result result = ERRAND_NO_RESULT;

	if (errand_ask(request, NULL, &result, err) < 0)
		return -1;
	drop_fd(&build->gate);
	build->gate = take_fd(&result.fd);
	return 0;
}

/* Gives how many steps its files have behind them. */
static ssize_t boot_from_cache(struct build *build, struct error *err)
{
	struct builder_request request = { .op = BUILDER_BOOT };

	for (size_t done = build->count; done; done--) {
		if (!build->checkpoints[done - 1].is_usable)
			continue;
		TEXT_COPY(request.hash, build->checkpoints[done - 1].key);
		if (boot(build, &request, err) == 0)
			return (ssize_t)done;
		if (err->kind != ERR_NOT_FOUND)
			return -1;
	}
	return boot(build, &(struct builder_request){ .op = BUILDER_BOOT }, err);
}

/*
 * Docker makes an image's working directory if it is missing. A template that was not flattened
 * has its user and its directory only on its own disk, so they are made again.
 */
static int furnish(const struct build *build, struct error *err)
{
	const struct description *description = &build->description;

	if (!build->is_of_image && guest_provide_user(build->gate, description->user, err) < 0)
		return -1;
	return guest_provide_directory(build->gate, build->is_of_image ? "root" : description->user,
				       description->workdir, err);
}

static int provide_sdk_user(const struct build *build, const char *user, struct error *err)
{
	AUTO_FREE char *name = xmemdup(user, strcspn(user, ":"));

	return strcmp(name, SDK_USER) == 0 ? guest_provide_user(build->gate, user, err) : 0;
}

static int run_command(struct build *build, const struct step *step, struct error *err)
{
	const char *user = words_at(step->args, 1);
	AUTO_JSON json_t *argv =
		command_of_line(build->gate, words_at(step->args, 0), step->is_verbatim, err);
	const struct command command = { *user ? user : build->description.user, argv, 0 };

	if (!argv || provide_sdk_user(build, user, err) < 0 ||
	    guest_provide_directory(build->gate, "root", build->description.workdir, err) < 0 ||
	    command_run(build->gate, &command, &build->description, &build->output, err) < 0)
		return -1;
	return guest_sweep(build->gate, err);
}

/* As under Docker, an owner that is a bare number is the group as well. */
static char *owner_of(const struct build *build, const struct step *step)
{
	const char *given = words_at(step->args, 2);

	if (!*given)
		return xstrdup(step->is_verbatim ? "0:0" : build->description.user);
	return given[strspn(given, "0123456789")] ? xstrdup(given)
						  : xasprintf("%s:%s", given, given);
}

static int run_copy(struct build *build, const struct step *step, struct error *err)
{
	AUTO_FREE char *owner = owner_of(build, step);
	const struct copy copy = { words_at(step->args, 0), words_at(step->args, 1),
				   build->description.workdir, owner, words_at(step->args, 3) };
	AUTO_RESULT struct errand_result upload = ERRAND_NO_RESULT;
	AUTO_BUF struct buf tail = { 0 };

	buf_text(&tail, step->files_hash);
	if (provide_sdk_user(build, owner, err) < 0 ||
	    errand_ask(&(struct builder_request){ .op = BUILDER_OPEN_UPLOAD }, &tail, &upload,
		       err) < 0)
		return -1;
	return copy_run(build->gate, &copy, upload.fd, err);
}

static int perform(struct build *build, const struct step *step, struct error *err)
{
	const struct description *description = &build->description;

	switch (step->type) {
	case STEP_RUN:
		return run_command(build, step, err);
	case STEP_COPY:
		return run_copy(build, step, err);
	case STEP_USER: /* under Docker, a later RUN may be what makes the user */
		return step->is_verbatim ? 0
					 : guest_provide_user(build->gate, description->user, err);
	case STEP_WORKDIR:
		return guest_provide_directory(build->gate, description->user, description->workdir,
					       err);
	default:
		return 0;
	}
}

static void save_step(const char *key)
{
	AUTO_RESULT struct errand_result result = ERRAND_NO_RESULT;
	struct error err;

	if (ask_with_key(BUILDER_SAVE_STEP, key, &result, &err) < 0)
		errand_log(BUILD_WARN, "That step is not cached: %s", err.text);
}

/* The first `done` are only logged. */
static int run_steps(struct build *build, size_t done, struct error *err)
{
	if (rewind_description(build, err) < 0 ||
	    (build->gate >= 0 && !done && furnish(build, err)))
		return -1;
	for (size_t i = 0; i < build->count; i++) {
		AUTO_STEP struct step step = { 0 };

		if (take_step(build, i, &step, err) < 0)
			return -1;
		errand_log(BUILD_INFO, "[%zu/%zu] %s%s", i + 1, build->count,
			   i < done ? "CACHED " : "", build->title);
		if (i < done)
			continue;
		if (perform(build, &step, err) < 0)
			return -1;
		if (step_is_costly(&step))
			save_step(build->checkpoints[i].key);
	}
	enter_stage(build, "finalize");
	return 0;
}

static int flatten(struct build *build, struct error *err)
{
	AUTO_RESULT struct errand_result result = ERRAND_NO_RESULT;
	struct error late;
	int written;

	errand_log(BUILD_INFO, "Making an image of the files.");
	if (ask_with_key(BUILDER_FLATTEN_BEGIN, build->tree_key, &result, err) < 0)
		return -1;
	written = flatten_write(build->gate, result.fd, err);
	drop_fd(&result.fd);
	if (written < 0 && err->kind != ERR_UNAVAILABLE)
		return -1;
	if (ask_with_key(BUILDER_FLATTEN_END, "", &result, &late) == 0)
		return 0; /* it needs nothing after the first block of the end mark */
	*err = late;
	return -1;
}

static int make_tree(struct build *build, struct error *err)
{
	AUTO_RESULT struct errand_result result = ERRAND_NO_RESULT;
	ssize_t done;

	if (!build->is_forced &&
	    ask_with_key(BUILDER_FROM_TREE, build->tree_key, &result, err) == 0)
		return run_steps(build, build->count, err);
	done = boot_from_cache(build, err);
	if (done < 0 || run_steps(build, (size_t)done, err) < 0)
		return -1;
	return flatten(build, err) < 0 ? fail_wrap(err, "make an image of the files") : 0;
}

static int boot_final(struct build *build, struct error *err)
{
	struct builder_request request = { .op = BUILDER_BOOT_FINAL };

	enter_stage(build, "finalize");
	if (!TEXT_COPY(request.user, build->description.user))
		return fail(err, ERR_INVALID, "a template's user is at most %d bytes",
			    BUILDER_USER_SIZE - 1);
	return boot(build, &request, err);
}

static void add_ports(json_t *ports, const json_t *numbers)
{
	for (size_t i = 0; i < json_array_size(numbers); i++) {
		AUTO_FREE char *port =
			xasprintf("%lld/tcp", json_integer_value(json_array_get(numbers, i)));
		bool is_new = true;

		for (size_t j = 0; j < json_array_size(ports); j++)
			is_new &= strcmp(words_at(ports, j), port) != 0;
		if (is_new)
			words_add(ports, port);
	}
}

/* ENTRYPOINT and CMD, if they are to be the start command; or NULL. */
static json_t *image_argv(const struct build *build)
{
	json_t *argv = is_set(build, "startFromImage") ? json_array() : NULL;

	json_array_extend(argv, build->description.entrypoint);
	json_array_extend(argv, build->description.cmd);
	return argv;
}

/* A parent's start and ready commands hold, unless the request has its own. */
static void choose_commands(struct build *build, const json_t *argv)
{
	struct description *description = &build->description;
	AUTO_FREE char *start =
		argv ? words_join(argv) : xstrdup(text_of(build->request, "startCmd"));
	const char *ready = text_of(build->request, "readyCmd");
	const json_t *ports = json_object_get(build->request, "exposePorts");

	if (*start || !*description->start) {
		description_set(&description->start_user, description->user);
		description_set(&description->start_workdir, description->workdir);
		json_array_clear(description->start_ports);
	}
	if (*start)
		description_set(&description->start, start);
	if (*start || *ready)
		description_set(&description->ready, ready);
	description_set(&description->from, origin(build));
	add_ports(description->ports, ports);
	add_ports(description->start_ports, ports);
}

static int finish(struct build *build, const json_t *argv, struct error *err)
{
	const struct description *description = &build->description;
	const struct start start = { build->gate, description, argv, READY_PATIENCE_MS,
				     &build->output };
	AUTO_BUF struct buf tail = { 0 };

	choose_commands(build, argv);
	if (description_write(description, &tail, err) < 0 ||
	    guest_check_user(build->gate, description->user, err) < 0 ||
	    guest_provide_directory(build->gate, "root", description->workdir, err) < 0 ||
	    guest_provide_directory(build->gate, "root", description->start_workdir, err) < 0 ||
	    start_run(&start, err) < 0)
		return -1;
	errand_log(BUILD_INFO, "Saving the template.");
	errand_tell(&(struct builder_request){ .op = BUILDER_FINISH }, &tail);
	return 0;
}

static int run(struct build *build, struct error *err)
{
	AUTO_JSON json_t *argv = NULL;

	if (find_base(build, err) < 0)
		return -1;
	argv = image_argv(build);
	if (argv && !json_array_size(argv))
		return fail(err, ERR_INVALID, "%s has no ENTRYPOINT or CMD to start",
			    origin(build));
	if (plan(build, err) < 0 || (build->tree_key && make_tree(build, err) < 0) ||
	    boot_final(build, err) < 0 || (!build->tree_key && run_steps(build, 0, err) < 0))
		return -1;
	return finish(build, argv, err);
}

static void report(const struct build *build, const struct error *err)
{
	struct builder_request request = { .op = BUILDER_FAIL };
	const struct buf *last = &build->output.tail;
	AUTO_FREE char *cause = build->title ? xasprintf("step %s (%s) failed: %s", build->stage,
							 build->title, err->text)
					     : xstrdup(err->text);
	AUTO_FREE char *why = last->len ? xasprintf("%s\n%.*s", cause, (int)last->len - 1,
						    (const char *)last->data)
					: xstrdup(cause);
	AUTO_BUF struct buf tail = { 0 };

	errand_log(BUILD_FAULT, "%s", cause);
	TEXT_COPY(request.step, build->stage);
	buf_text(&tail, why);
	errand_tell(&request, &tail);
}

void build_run(const json_t *request)
{
	struct build build = { request, json_object_get(request, "steps"), .base = ERRAND_NO_RESULT,
			       .gate = -1, .stage = "base" };
	struct error err;

	build.count = json_array_size(build.steps);
	if (run(&build, &err) < 0)
		report(&build, &err);
	enter_stage(&build, "");
	errand_result_free(&build.base);
	description_free(&build.description);
	free(build.checkpoints);
	drop_fd(&build.gate);
}
