/*
 * commands.c - the commands workspace push, diff, pull, ls and rm.
 * Runs in: redoubt.
 */
#include "commands.h"

#include "appliance.h"
#include "patch.h"
#include "prompt.h"
#include "report.h"
#include "table.h"
#include "text.h"

#define EXIT_CONFLICTS 3

const struct flag opt_workspace = { 0, "workspace", "DIR", "copy this project to /workspace" },
		  opt_include = { 0, "include", "PATTERN",
				  "also carry these ignored or secret files" },
		  opt_protect = { 0, "protect", "PATTERN", "never take these from the sandbox" },
		  opt_apply = { 0, "apply", NULL, "apply the sandbox's changes without asking" };
static const struct flag opt_saved = { 0, "saved", NULL,
				       "use what was fetched last, and leave the sandbox alone" };
static const struct flag opt_overwrite = { 0, "overwrite", "PATH",
					   "replace the other side's version in a conflict" };
static const struct flag opt_raw = { 0, "raw", NULL, "escape nothing: a patch for git apply" };

static int open_with(struct workspace *workspace, const struct arguments *args, const char *id,
		     const char *directory, json_t *more_protects, struct error *err)
{
	AUTO_JSON json_t *protects = json_array();
	const struct workspace_options options = { directory, arguments_list(args, &opt_include),
						   protects };

	json_array_extend(protects, arguments_list(args, &opt_protect));
	json_array_extend(protects, more_protects);
	if (arguments_check_lists(args, FLAGS(&opt_include, &opt_protect, &opt_overwrite), err) < 0)
		return -1;
	return workspace_open(workspace, id, &options, err);
}

int workspace_check_options(const struct arguments *args, const char *directory, struct error *err)
{
	AUTO_FREE char *real = directory ? workspace_check_directory(directory, err) : NULL;

	if (!directory && (arguments_get(args, &opt_include) || arguments_get(args, &opt_protect) ||
			   arguments_get(args, &opt_apply)))
		return fail(err, ERR_INVALID, "--include, --protect and --apply need --workspace");
	return directory && !real ? -1 : 0;
}

int workspace_fill(struct client *client, const struct arguments *args,
		   const struct sandbox *sandbox, const char *directory, json_t *protects,
		   struct error *err)
{
	AUTO_WORKSPACE struct workspace workspace = { 0 };
	AUTO_JSON json_t *everything = json_pack("[s]", ".");

	if (open_with(&workspace, args, sandbox->id, directory, protects, err) < 0 ||
	    workspace_push(&workspace, client->server, sandbox, everything, err) < 0)
		return -1;
	report_problems(&workspace);
	return 0;
}

int workspace_collect(struct workspace *workspace, struct client *client,
		      const struct sandbox *sandbox, struct error *err)
{
	if (workspace_open(workspace, sandbox->id, &(struct workspace_options){ 0 }, err) < 0)
		return -1;
	return workspace_fetch(workspace, client->server, sandbox, NULL, err);
}

static void say_how_to_apply(const struct workspace *workspace)
{
	text_report(
		"nothing is applied yet. To review and apply: redoubt workspace pull --saved %s",
		workspace->store.id);
}

int workspace_conclude(struct workspace *workspace, const struct arguments *args, bool is_whole,
		       json_t *result, struct error *err)
{
	const bool has_changes = workspace_count(workspace, ACTION_COPY) > 0;
	const bool asks = has_changes && is_whole && !result && !arguments_get(args, &opt_apply) &&
			  prompt_is_possible();
	const int applies =
		asks ? report_review(workspace, err) : is_whole && arguments_get(args, &opt_apply);

	if (applies < 0 || (applies && workspace_apply(workspace, err) < 0)) {
		text_report("the work is kept: redoubt workspace pull --saved %s",
			    workspace->store.id);
		return -1;
	}
	if (result && is_whole) {
		json_t *report = report_json(workspace);

		json_object_set_new(report, "applied", json_boolean(applies));
		json_object_set_new(result, "workspace", report);
	} else {
		if (!asks)
			report_changes(stderr, workspace);
		if (!asks || (applies && workspace_count(workspace, ACTION_CONFLICT)))
			report_problems(workspace);
		if (has_changes && !applies)
			say_how_to_apply(workspace);
	}
	if (workspace_has_stranded(workspace)) {
		const char *id = workspace->store.id;

		text_report(
			"the sandbox keeps what looks like a secret, and pauses. To take it: redoubt renew %s; redoubt workspace pull --include PATH %s",
			id, id);
		text_report("to drop it: redoubt kill %s", id);
		return 0;
	}
	return workspace->store.state.pending ? 0 : store_remove(workspace->store.id, err);
}

static int status_of(const struct workspace *workspace)
{
	return workspace_count(workspace, ACTION_CONFLICT) ? EXIT_CONFLICTS : 0;
}

static int finish(const struct workspace *workspace, const struct arguments *args)
{
	AUTO_JSON json_t *report = arguments_get(args, &opt_json) ? report_json(workspace) : NULL;

	if (report)
		table_print_json(stdout, report);
	else
		report_problems(workspace);
	return status_of(workspace);
}

static int command_push(struct client *client, const struct arguments *args, struct error *err)
{
	AUTO_WORKSPACE struct workspace workspace = { 0 };
	struct sandbox sandbox;

	if (sandbox_open(client, args->words[0], &sandbox, err) < 0 ||
	    open_with(&workspace, args, sandbox.id, args->words[1], NULL, err) < 0)
		return -1;
	sandbox.user = arguments_get(args, &opt_user);
	if (workspace_push(&workspace, client->server, &sandbox,
			   arguments_list(args, &opt_overwrite), err) < 0)
		return -1;
	if (!arguments_get(args, &opt_json))
		printf("changes: %zu, files sent: %llu, bytes: %llu\n",
		       workspace_count(&workspace, ACTION_COPY),
		       (unsigned long long)workspace.traffic.files,
		       (unsigned long long)workspace.traffic.bytes);
	return finish(&workspace, args);
}

/* What is saved needs no login, so these commands load their own. */
static int fetch(struct workspace *workspace, const struct arguments *args, struct error *err)
{
	const bool is_saved = arguments_get(args, &opt_saved);
	static struct server server;
	struct sandbox sandbox;

	if (is_saved && arguments_get(args, &opt_include))
		return fail(err, ERR_INVALID, "--include needs a new fetch; leave --saved out");
	if (!is_saved) {
		struct client client;
		int result;

		if (appliance_choose(&server, arguments_get(args, &opt_appliance), err) < 0)
			return -1;
		client_open(&client, &server);
		result = sandbox_open(&client, args->words[0], &sandbox, err);
		client_close(&client);
		if (result < 0)
			return -1;
	}
	if (open_with(workspace, args, args->words[0], args->words[1], NULL, err) < 0)
		return -1;
	return workspace_fetch(workspace, &server, is_saved ? NULL : &sandbox,
			       arguments_list(args, &opt_overwrite), err);
}

static int command_diff(UNUSED struct client *client, const struct arguments *args,
			struct error *err)
{
	AUTO_WORKSPACE struct workspace workspace = { 0 };
	const bool raw = arguments_get(args, &opt_raw), as_json = arguments_get(args, &opt_json);

	if (raw && (as_json || isatty(STDOUT_FILENO)))
		return fail(err, ERR_INVALID, "--raw is for a file or a pipe, and not for --json");
	if (fetch(&workspace, args, err) < 0 ||
	    (!as_json && patch_print(stdout, &workspace, raw, err) < 0))
		return -1;
	return finish(&workspace, args);
}

static int command_pull(UNUSED struct client *client, const struct arguments *args,
			struct error *err)
{
	AUTO_WORKSPACE struct workspace workspace = { 0 };
	const bool as_json = arguments_get(args, &opt_json);
	bool asks = !arguments_get(args, &opt_apply);
	int applies = 1;

	if (asks && (as_json || !prompt_is_possible()))
		return fail(err, ERR_INVALID,
			    "there is no terminal to ask on; review with redoubt workspace diff, "
			    "then add --saved --apply");
	if (fetch(&workspace, args, err) < 0)
		return -1;
	asks = asks && workspace_count(&workspace, ACTION_COPY);
	if (asks)
		applies = report_review(&workspace, err);
	if (applies < 0 || (applies && workspace_apply(&workspace, err) < 0))
		return -1;
	if (!applies) {
		say_how_to_apply(&workspace);
		return status_of(&workspace);
	}
	if (!asks && !as_json)
		report_changes(stdout, &workspace);
	return finish(&workspace, args);
}

static int command_ls(UNUSED struct client *client, const struct arguments *args, struct error *err)
{
	static const struct column columns[] = {
		{ "SANDBOX", "sandboxID", NULL },
		{ "SAVED-CHANGES", "pending", NULL },
		{ "DIRECTORY", "directory", NULL },
		{ NULL },
	};
	AUTO_JSON json_t *rows = store_list(err);

	if (!rows)
		return -1;
	table_show(args, columns, rows);
	return 0;
}

static int command_rm(UNUSED struct client *client, const struct arguments *args, struct error *err)
{
	for (int i = 0; i < args->count; i++)
		if (store_remove(args->words[i], err) < 0)
			return -1;
	return 0;
}

const struct command workspace_commands[] = {
	{ "workspace push",
	  "ID [DIR]",
	  "send what has changed in a project to a sandbox's /workspace",
	  command_push,
	  { 1, 2, FLAGS(&opt_include, &opt_protect, &opt_overwrite, &opt_user), false },
	  "redoubt workspace push $id .\n"
	  "redoubt workspace push --include .env.test $id",
	  0 },
	{ "workspace diff",
	  "ID [DIR]",
	  "fetch what has changed in /workspace, and print it as a diff",
	  command_diff,
	  { 1, 2, FLAGS(&opt_saved, &opt_raw, &opt_include, &opt_protect, &opt_overwrite), false },
	  "redoubt workspace diff $id | less\n"
	  "redoubt workspace diff --raw $id >work.patch",
	  COMMAND_LOCAL },
	{ "workspace pull",
	  "ID [DIR]",
	  "review what has changed in /workspace, and apply it to the project",
	  command_pull,
	  { 1, 2, FLAGS(&opt_apply, &opt_saved, &opt_include, &opt_protect, &opt_overwrite),
	    false },
	  "redoubt workspace pull $id\n"
	  "redoubt workspace pull --saved --apply $id",
	  COMMAND_LOCAL },
	{ "workspace ls",
	  "",
	  "list the workspaces that this machine keeps track of",
	  command_ls,
	  { 0, 0, FLAGS(&opt_quiet), false },
	  "redoubt workspace ls",
	  COMMAND_LOCAL },
	{ "workspace rm",
	  "ID...",
	  "forget workspaces, and drop their saved changes",
	  command_rm,
	  { 1, INT_MAX, NULL, false },
	  "redoubt workspace rm $id",
	  COMMAND_LOCAL | COMMAND_SILENT },
	{ NULL },
};
