/*
 * update.c - the commands update check, update apply and update status.
 * Runs in: redoubt. It moves a bundle's bytes, and reads none of them.
 */
#include "update.h"

#include <fcntl.h>
#include <string.h>

#include "command.h"
#include "lib/clock.h"
#include "progress.h"
#include "prompt.h"
#include "table.h"
#include "text.h"

#define UPDATE_ROUTE OWN_ROUTES "/update"
#define RETURN_MINUTES 60 /* it may pause sandboxes, boot, fail and boot again */
#define POLL_S 2

const struct flag opt_media = {
	0, "media", NULL, "take redoubt.update from a disk that is attached to the appliance"
};
const struct flag opt_downgrade = { 0, "allow-downgrade", NULL, "even if it is older" };
const struct flag opt_memory_loss = {
	0, "allow-memory-loss", NULL,
	"even if it cannot run the memory of paused sandboxes and snapshots"
};

static long long count_of(const json_t *staged, const char *key)
{
	return json_integer_value(json_object_get(staged, key));
}

static bool is_set(const json_t *staged, const char *key)
{
	return json_is_true(json_object_get(staged, key));
}

static char *version_cell(const json_t *staged, const char *key)
{
	AUTO_FREE char *built = table_time(staged, "builtAt");

	return xasprintf("%s, built %s%s", member_text(staged, key), built,
			 is_set(staged, "downgrade") ? ": OLDER than the running system" : "");
}

static char *kernel_cell(const json_t *staged, const char *key)
{
	return xasprintf("%s, %s", member_text(staged, key),
			 is_set(staged, "changesKernel") ? "which is another" : "as now");
}

static char *running_cell(const json_t *staged, const char *key)
{
	if (is_set(staged, "drainsFirst"))
		return xasprintf("are moved off each node first, if they can be");
	return xasprintf("%lld will be ENDED, and %lld paused, as their teams have chosen",
			 count_of(staged, key), count_of(staged, "sandboxesToPause"));
}

static char *saved_cell(const json_t *staged, const char *key)
{
	return xasprintf("%lld paused sandboxes and %lld snapshots keep their files",
			 count_of(staged, key), count_of(staged, "snapshots"));
}

static char *memory_cell(const json_t *staged, const char *key)
{
	return xasprintf(
		"%s%s",
		is_set(staged, "changesKernel") ? "not known until the new kernel has booted; "
						: "",
		is_set(staged, key) ? "whatever cannot run is lost, but for its files"
				    : "if any cannot run, this system comes back with all of it");
}

static char *templates_cell(const json_t *staged, const char *key)
{
	return xasprintf(
		"%lld builds are kept, and warmed again if need be%s", count_of(staged, key),
		is_set(staged, "warmsTemplates")
			? "; the built-in ones are new, so older exports without their image may not import"
			: "");
}

static void show_report(FILE *out, const json_t *staged)
{
	static const struct column lines[] = {
		{ "Version", "version", version_cell },
		{ "Kernel", "kernel", kernel_cell },
		{ "Bundle", "id", NULL },
		{ "Running sandboxes", "sandboxesToEnd", running_cell },
		{ "Saved state", "pausedSandboxes", saved_cell },
		{ "Saved memory", "allowMemoryLoss", memory_cell },
		{ "Templates", "templateBuilds", templates_cell },
		{ NULL },
	};

	table_print_record(out, lines, staged);
}

static int upload(struct client *client, const char *path, json_t **reply, struct error *err)
{
	AUTO_FD int fd =
		strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return fail_errno(err, "open %s", path);
	client_begin_slow(client, "PUT", UPDATE_ROUTE "/bundle");
	return client_upload(&client->api, fd, reply, err) < 0 ? fail_wrap(err, "%.60s", path) : 0;
}

/* With neither a file nor --media, it is the one that was staged last. */
static int stage(struct client *client, const struct arguments *args, json_t **reply,
		 struct error *err)
{
	AUTO_JSON json_t *nothing = json_object();

	if (args->count && arguments_get(args, &opt_media))
		return fail(err, ERR_INVALID, "give a file or --media, not both");
	if (args->count)
		return upload(client, args->words[0], reply, err);
	if (arguments_get(args, &opt_media))
		return client_call_slow(client, "POST", UPDATE_ROUTE "/media", nothing, reply, err);
	if (client_call(client, "GET", UPDATE_ROUTE, NULL, reply, err) < 0)
		return -1;
	if (!json_is_object(json_object_get(*reply, "staged")))
		return fail(err, ERR_INVALID, "no update is staged; give a file, or --media");
	return 0;
}

json_t *update_stage(struct client *client, const struct arguments *args, struct error *err)
{
	AUTO_JSON json_t *reply = NULL;

	if (stage(client, args, &reply, err) < 0)
		return NULL;
	if (!json_is_object(json_object_get(reply, "staged")))
		error_set(err, ERR_INVALID, "the server did not say what is staged");
	return json_is_object(json_object_get(reply, "staged"))
		       ? json_incref(json_object_get(reply, "staged"))
		       : NULL;
}

static int command_check(struct client *client, const struct arguments *args, struct error *err)
{
	AUTO_JSON json_t *reply = NULL;

	if (stage(client, args, &reply, err) < 0)
		return -1;
	if (arguments_get(args, &opt_json))
		table_print_json(stdout, json_object_get(reply, "staged"));
	else
		show_report(stdout, json_object_get(reply, "staged"));
	return 0;
}

/* Gives the last update, once it has ended either way. */
static json_t *await_outcome(struct client *client, struct error *err)
{
	const uint64_t deadline_ms = clock_mono_ms() + RETURN_MINUTES * 60000UL;
	AUTO_PROGRESS bool shown = progress_offer("restarting", 0, PROGRESS_ITEMS);

	for (; clock_mono_ms() < deadline_ms; sleep(POLL_S)) {
		AUTO_JSON json_t *reply = NULL;
		const char *state;

		http_close(&client->api); /* a machine that restarts closes no connection */
		if (client_call(client, "GET", UPDATE_ROUTE, NULL, &reply, err) < 0)
			continue;
		state = member_text(json_object_get(reply, "last"), "state");
		if (strcmp(state, "applied") == 0 || strcmp(state, "failed") == 0)
			return json_incref(json_object_get(reply, "last"));
	}
	error_set(err, ERR_DEADLINE,
		  "the appliance is not back after %d minutes; look at its console",
		  RETURN_MINUTES);
	return NULL;
}

/* Every node has all snapshots and builds in its catalogue, but only its own paused sandboxes. */
void update_cover_cluster(json_t *staged, const json_t *nodes)
{
	long long paused = 0;

	for (size_t i = 0; i < json_array_size(nodes); i++)
		paused +=
			count_of(json_object_get(json_array_get(nodes, i), "sandboxes"), "paused");
	json_object_set_new(staged, "pausedSandboxes", json_integer(paused));
	json_object_set_new(staged, "drainsFirst", json_true());
}

int update_review(const struct arguments *args, json_t *staged, struct error *err)
{
	json_object_set_new(staged, "allowMemoryLoss",
			    json_boolean(arguments_get(args, &opt_memory_loss)));
	show_report(stderr, staged);
	if (is_set(staged, "downgrade") && !arguments_get(args, &opt_downgrade))
		return fail(err, ERR_CONFLICT, "that is a downgrade; --allow-downgrade applies it");
	return 0;
}

json_t *update_apply(struct client *client, const struct arguments *args, const json_t *staged,
		     struct error *err)
{
	AUTO_JSON json_t *order =
		json_pack("{ss sb sb}", "id", member_text(staged, "id"), "allowDowngrade",
			  arguments_get(args, &opt_downgrade) != NULL, "allowMemoryLoss",
			  arguments_get(args, &opt_memory_loss) != NULL);

	if (client_call_slow(client, "POST", UPDATE_ROUTE "/apply", order, NULL, err) < 0)
		return NULL;
	return await_outcome(client, err);
}

static int command_apply(struct client *client, const struct arguments *args, struct error *err)
{
	AUTO_JSON json_t *staged = NULL, *last = NULL;

	if (prompt_check_possible(args, err) < 0 || !(staged = update_stage(client, args, err)) ||
	    update_review(args, staged, err) < 0 ||
	    prompt_consent(args, "Apply it, and restart the appliance?", err) < 0 ||
	    !(last = update_apply(client, args, staged, err)))
		return -1;
	if (arguments_get(args, &opt_json))
		table_print_json(stdout, last);
	if (strcmp(member_text(last, "state"), "applied") != 0) {
		text_report("the update failed, and %s is back: %s", member_text(last, "from"),
			    member_text(last, "cause"));
		return EXIT_FAILURE;
	}
	text_report("the appliance runs %s", member_text(last, "to"));
	return 0;
}

static int command_status(struct client *client, const struct arguments *args, struct error *err)
{
	static const struct column lines[] = {
		{ "Last update", "state", NULL }, { "From", "from", NULL },   { "To", "to", NULL },
		{ "Time", "time", table_time },	  { "Cause", "cause", NULL }, { NULL },
	};
	AUTO_JSON json_t *reply = NULL;

	if (client_call(client, "GET", UPDATE_ROUTE, NULL, &reply, err) < 0)
		return -1;
	if (arguments_get(args, &opt_json)) {
		table_print_json(stdout, reply);
		return 0;
	}
	if (json_is_object(json_object_get(reply, "last")))
		table_print_record(stdout, lines, json_object_get(reply, "last"));
	else
		puts("This system has not been updated.");
	if (json_is_object(json_object_get(reply, "staged"))) {
		puts("\nStaged:");
		show_report(stdout, json_object_get(reply, "staged"));
	}
	return 0;
}

const struct command update_commands[] = {
	{ "update check",
	  "[FILE]",
	  "have the appliance check an update, and say what it would do",
	  command_check,
	  { 0, 1, FLAGS(&opt_media, &opt_node), false },
	  "redoubt update check redoubt.update\n"
	  "redoubt update check --media",
	  0 },
	{ "update apply",
	  "[FILE]",
	  "update the appliance, restart it, and wait for the outcome",
	  command_apply,
	  { 0, 1, FLAGS(&opt_media, &opt_downgrade, &opt_memory_loss, &opt_yes, &opt_node), false },
	  "redoubt update apply redoubt.update\n"
	  "redoubt update apply --media --yes",
	  0 },
	{ "update status",
	  "",
	  "show how the last update went, and any that is staged",
	  command_status,
	  { 0, 0, FLAGS(&opt_node), false },
	  "redoubt update status",
	  0 },
	{ NULL },
};
