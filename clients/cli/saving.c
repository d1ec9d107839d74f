/*
 * saving.c - the commands that save and restore: pause, resume, fork, snapshot, checkpoint, history
 * and rollback.
 * Runs in: redoubt. Trusts: no text in a reply; labels are guests' commands.
 */
#include <string.h>

#include "command.h"
#include "sandbox.h"
#include "table.h"
#include "text.h"
#include "tree.h"

#define DEFAULT_TIMEOUT_S 300

static const struct flag opt_copies = { 0, "count", "N", "make this many (default: 1)" };
static const struct flag opt_from = { 0, "from", "CHECKPOINT",
				      "start from this, not from the present" };

static int post(struct client *client, const char *id, const char *suffix, const json_t *request,
		json_t **reply, struct error *err)
{
	AUTO_FREE char *target = sandbox_target(id, suffix);

	return client_call_slow(client, "POST", target, request, reply, err);
}

/* With no `number`, the collection. */
static char *checkpoint_target(const char *id, const char *number, const char *suffix)
{
	AUTO_FREE char *sandbox = sandbox_target(id, "/checkpoints");
	AUTO_FREE char *escaped = url_escape(number ? number : "");

	return xasprintf(OWN_ROUTES "%s%s%s%s", sandbox, number ? "/" : "", escaped, suffix);
}

static json_t *memory_request(const struct arguments *args)
{
	return json_pack("{sb}", "memory", !arguments_get(args, &opt_disk_only));
}

static int add_timeout(const struct arguments *args, json_t *request, struct error *err)
{
	uint64_t timeout_s = DEFAULT_TIMEOUT_S;

	if (arguments_duration(args, &opt_timeout, &timeout_s, err) < 0)
		return -1;
	json_object_set_new(request, "timeout", json_integer((json_int_t)timeout_s));
	return 0;
}

static void warn_if_unsynced(const json_t *saved)
{
	if (json_is_false(json_object_get(saved, "diskSynced")))
		text_report("the guest did not flush its disk in time: without its memory, "
			    "its last writes are lost");
}

static int command_pause(struct client *client, const struct arguments *args, struct error *err)
{
	AUTO_JSON json_t *request = memory_request(args), *paused = NULL;
	AUTO_FREE char *target = sandbox_target(args->words[0], "");

	if (post(client, args->words[0], "/pause", request, NULL, err) < 0)
		return -1;
	if (client_call(client, "GET", target, NULL, &paused, err) == 0)
		warn_if_unsynced(paused);
	return 0;
}

static int command_resume(struct client *client, const struct arguments *args, struct error *err)
{
	AUTO_JSON json_t *request = memory_request(args);

	if (add_timeout(args, request, err) < 0)
		return -1;
	return post(client, args->words[0], "/resume", request, NULL, err);
}

static int command_fork(struct client *client, const struct arguments *args, struct error *err)
{
	const char *id = args->words[0], *at = arguments_get(args, &opt_from);
	AUTO_FREE char *target =
		at ? checkpoint_target(id, at, "/fork") : sandbox_target(id, "/fork");
	AUTO_JSON json_t *request = json_object(), *results = NULL, *forks = json_array();
	uint64_t count = 1;
	const char *cause = "";

	if (arguments_number(args, &opt_copies, &count, err) < 0 ||
	    add_timeout(args, request, err) < 0)
		return -1;
	json_object_set_new(request, "count", json_integer((json_int_t)count));
	if (client_call_slow(client, "POST", target, request, &results, err) < 0)
		return -1;
	for (size_t i = 0; i < json_array_size(results); i++) {
		const json_t *result = json_array_get(results, i);
		const json_t *sandbox = json_object_get(result, "sandbox");

		if (sandbox)
			json_array_append_new(forks, json_pack("{ss}", "sandboxID",
							       member_text(sandbox, "sandboxID")));
		else
			cause = member_text(json_object_get(result, "error"), "message");
	}
	if (arguments_get(args, &opt_json))
		table_print_json(stdout, forks);
	for (size_t i = 0; !arguments_get(args, &opt_json) && i < json_array_size(forks); i++)
		table_show_member(args, json_array_get(forks, i), "sandboxID");
	if (json_array_size(forks) < count)
		return fail(err, ERR_UNAVAILABLE, "%llu of the forks did not start: %s",
			    (unsigned long long)(count - json_array_size(forks)), cause);
	return 0;
}

static int command_snapshot(struct client *client, const struct arguments *args, struct error *err)
{
	AUTO_JSON json_t *request = memory_request(args), *snapshot = NULL;

	if (member_set_text(request, "name", args->words[1], err) < 0 ||
	    post(client, args->words[0], "/snapshots", request, &snapshot, err) < 0)
		return -1;
	warn_if_unsynced(snapshot);
	table_show_member(args, snapshot, "snapshotID");
	return 0;
}

static int command_snapshot_ls(struct client *client, const struct arguments *args,
			       struct error *err)
{
	static const struct column columns[] = {
		{ "NAME", "snapshotID", NULL },	      { "OF", "sandboxID", NULL },
		{ "MEMORY", "memory", NULL },	      { "STORED(MiB)", "storedMB", NULL },
		{ "TAKEN", "createdAt", table_time }, { NULL },
	};
	AUTO_JSON json_t *snapshots = client_list(client, "/snapshots", err);

	if (!snapshots)
		return -1;
	table_show(args, columns, snapshots);
	return 0;
}

/* With a tag, the route deletes only a snapshot, and never a template of that name. */
static int command_snapshot_rm(struct client *client, const struct arguments *args,
			       struct error *err)
{
	AUTO_FREE char *escaped = url_escape(args->words[0]);
	AUTO_FREE char *target = xasprintf("/templates/%s%s", escaped,
					   strchr(args->words[0], ':') ? "" : ":default");

	return client_call(client, "DELETE", target, NULL, NULL, err);
}

static int command_checkpoint(struct client *client, const struct arguments *args,
			      struct error *err)
{
	AUTO_FREE char *target = checkpoint_target(args->words[0], NULL, "");
	AUTO_JSON json_t *request = json_object(), *checkpoint = NULL;

	if (member_set_text(request, "label", args->words[1], err) < 0 ||
	    client_call_slow(client, "POST", target, request, &checkpoint, err) < 0)
		return -1;
	table_show_member(args, checkpoint, "number");
	return 0;
}

static int command_checkpoint_rm(struct client *client, const struct arguments *args,
				 struct error *err)
{
	AUTO_FREE char *target = checkpoint_target(args->words[0], args->words[1], "");

	return client_call_slow(client, "DELETE", target, NULL, NULL, err);
}

static int list_checkpoints(struct client *client, const char *id, json_t **checkpoints,
			    struct error *err)
{
	AUTO_FREE char *target = checkpoint_target(id, NULL, "");

	return client_call_slow(client, "GET", target, NULL, checkpoints, err);
}

static char *label_cell(const json_t *row, const char *key)
{
	if (json_is_null(json_object_get(row, "parent")))
		return xasprintf("(%s)", member_text(row, key));
	if (json_is_true(json_object_get(row, "automatic")))
		return xasprintf("before: %s", member_text(row, key));
	return table_value(row, key);
}

static int command_history(struct client *client, const struct arguments *args, struct error *err)
{
	const bool is_plain = arguments_get(args, &opt_json) || arguments_get(args, &opt_quiet);
	const struct column columns[] = {
		{ "CHECKPOINT", is_plain ? "number" : "tree", NULL },
		{ "TAKEN", "createdAt", table_time },
		{ "STORED(MiB)", "storedMB", NULL },
		{ "LABEL", "label", label_cell },
		{ NULL },
	};
	AUTO_JSON json_t *checkpoints = NULL, *rows = NULL;

	if (list_checkpoints(client, args->words[0], &checkpoints, err) < 0)
		return -1;
	rows = is_plain ? json_incref(checkpoints) : tree_arrange(checkpoints);
	table_show(args, columns, rows);
	return 0;
}

static char *find_head(struct client *client, const char *id, struct error *err)
{
	AUTO_JSON json_t *checkpoints = NULL;

	if (list_checkpoints(client, id, &checkpoints, err) < 0)
		return NULL;
	for (size_t i = 0; i < json_array_size(checkpoints); i++)
		if (json_is_true(json_object_get(json_array_get(checkpoints, i), "head")))
			return table_value(json_array_get(checkpoints, i), "number");
	error_set(err, ERR_INVALID, "the server's reply names no last checkpoint");
	return NULL;
}

static int command_rollback(struct client *client, const struct arguments *args, struct error *err)
{
	const char *id = args->words[0];
	AUTO_FREE char *number =
		args->words[1] ? xstrdup(args->words[1]) : find_head(client, id, err);
	AUTO_FREE char *target = NULL;

	if (!number)
		return -1;
	target = checkpoint_target(id, number, "/rollback");
	return client_call_slow(client, "POST", target, NULL, NULL, err);
}

const struct command saving_commands[] = {
	{ "pause",
	  "ID",
	  "save a sandbox to disk and stop it",
	  command_pause,
	  { 1, 1, FLAGS(&opt_disk_only), false },
	  "redoubt pause $id",
	  COMMAND_SILENT },
	{ "resume",
	  "ID",
	  "start a paused sandbox again",
	  command_resume,
	  { 1, 1, FLAGS(&opt_disk_only, &opt_timeout), false },
	  "redoubt resume --timeout 1h $id",
	  COMMAND_SILENT },
	{ "fork",
	  "ID",
	  "start copies of a sandbox and print their ids",
	  command_fork,
	  { 1, 1, FLAGS(&opt_copies, &opt_from, &opt_timeout), false },
	  "redoubt fork --count 4 $id",
	  0 },
	{ "snapshot ls",
	  "",
	  "list your team's snapshots",
	  command_snapshot_ls,
	  { 0, 0, FLAGS(&opt_quiet), false },
	  "redoubt snapshot ls",
	  0 },
	{ "snapshot rm",
	  "NAME",
	  "delete a snapshot",
	  command_snapshot_rm,
	  { 1, 1, NULL, false },
	  "redoubt snapshot rm prepared",
	  COMMAND_SILENT },
	{ "snapshot",
	  "ID [NAME]",
	  "save a sandbox as a template, and print its name",
	  command_snapshot,
	  { 1, 2, FLAGS(&opt_disk_only), false },
	  "redoubt snapshot $id prepared\n"
	  "redoubt create --template prepared",
	  0 },
	{ "checkpoint rm",
	  "ID CHECKPOINT",
	  "delete a checkpoint",
	  command_checkpoint_rm,
	  { 2, 2, NULL, false },
	  "redoubt checkpoint rm $id 3",
	  COMMAND_SILENT },
	{ "checkpoint",
	  "ID [LABEL]",
	  "mark a state to come back to, and print its number",
	  command_checkpoint,
	  { 1, 2, NULL, false },
	  "redoubt checkpoint $id 'tests pass'",
	  0 },
	{ "history",
	  "ID",
	  "show a sandbox's checkpoints as a tree",
	  command_history,
	  { 1, 1, FLAGS(&opt_quiet), false },
	  "redoubt history $id",
	  0 },
	{ "rollback",
	  "ID [CHECKPOINT]",
	  "go back to a checkpoint, by default the last",
	  command_rollback,
	  { 1, 2, NULL, false },
	  "redoubt rollback $id\n"
	  "redoubt rollback $id 3",
	  COMMAND_SILENT },
	{ NULL },
};
