/*
 * saving.c - the commands that save and restore: pause, resume, fork, snapshot, checkpoint, history
 * and rollback.
 * Runs in: redoubt. Trusts: no text in a reply; labels are guests' commands.
 */
#include "command.h"
#include "sandbox.h"
#include "table.h"
#include "text.h"
#include "tree.h"

#define DEFAULT_TIMEOUT_S 300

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

static void print_member(const json_t *object, const char *key)
{
	AUTO_FREE char *value = table_value(object, key);
	AUTO_FREE char *safe = text_printable(value, NULL);

	puts(safe);
}

static json_t *memory_request(const struct arguments *args)
{
	return json_pack("{sb}", "memory", !args->option[OPT_DISK_ONLY]);
}

static int add_timeout(const struct arguments *args, json_t *request, struct error *err)
{
	uint64_t timeout_s = DEFAULT_TIMEOUT_S;

	if (arguments_duration(args, OPT_TIMEOUT, &timeout_s, err) < 0)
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

int command_pause(struct client *client, const struct arguments *args, struct error *err)
{
	AUTO_JSON json_t *request = memory_request(args), *paused = NULL;
	AUTO_FREE char *target = sandbox_target(args->words[0], "");

	if (post(client, args->words[0], "/pause", request, NULL, err) < 0)
		return -1;
	if (client_call(client, "GET", target, NULL, &paused, err) == 0)
		warn_if_unsynced(paused);
	return 0;
}

int command_resume(struct client *client, const struct arguments *args, struct error *err)
{
	AUTO_JSON json_t *request = memory_request(args);

	if (add_timeout(args, request, err) < 0)
		return -1;
	return post(client, args->words[0], "/resume", request, NULL, err);
}

int command_fork(struct client *client, const struct arguments *args, struct error *err)
{
	const char *id = args->words[0], *at = args->option[OPT_FROM];
	AUTO_FREE char *target =
		at ? checkpoint_target(id, at, "/fork") : sandbox_target(id, "/fork");
	AUTO_JSON json_t *request = json_object(), *results = NULL;
	uint64_t count = 1, started = 0;
	const char *cause = "";

	if (arguments_number(args, OPT_COPIES, &count, err) < 0 ||
	    add_timeout(args, request, err) < 0)
		return -1;
	json_object_set_new(request, "count", json_integer((json_int_t)count));
	if (client_call_slow(client, "POST", target, request, &results, err) < 0)
		return -1;
	for (size_t i = 0; i < json_array_size(results); i++) {
		const json_t *result = json_array_get(results, i);
		const json_t *sandbox = json_object_get(result, "sandbox");

		if (sandbox)
			print_member(sandbox, "sandboxID");
		else
			cause = member_text(json_object_get(result, "error"), "message");
		started += sandbox != NULL;
	}
	if (started < count)
		return fail(err, ERR_UNAVAILABLE, "%llu of the forks did not start: %s",
			    (unsigned long long)(count - started), cause);
	return 0;
}

int command_snapshot(struct client *client, const struct arguments *args, struct error *err)
{
	AUTO_JSON json_t *request = memory_request(args), *snapshot = NULL;

	if (member_set_text(request, "name", args->words[1], err) < 0 ||
	    post(client, args->words[0], "/snapshots", request, &snapshot, err) < 0)
		return -1;
	warn_if_unsynced(snapshot);
	print_member(snapshot, "snapshotID");
	return 0;
}

int command_snapshot_ls(struct client *client, const struct arguments *args, struct error *err)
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

int command_snapshot_rm(struct client *client, const struct arguments *args, struct error *err)
{
	AUTO_FREE char *escaped = url_escape(args->words[0]);
	AUTO_FREE char *target = xasprintf("/templates/%s", escaped);

	return client_call(client, "DELETE", target, NULL, NULL, err);
}

int command_checkpoint(struct client *client, const struct arguments *args, struct error *err)
{
	AUTO_FREE char *target = checkpoint_target(args->words[0], NULL, "");
	AUTO_JSON json_t *request = json_object(), *checkpoint = NULL;

	if (member_set_text(request, "label", args->words[1], err) < 0 ||
	    client_call_slow(client, "POST", target, request, &checkpoint, err) < 0)
		return -1;
	print_member(checkpoint, "number");
	return 0;
}

int command_checkpoint_rm(struct client *client, const struct arguments *args, struct error *err)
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
		return xstrdup("(start)");
	if (json_is_true(json_object_get(row, "automatic")))
		return xasprintf("before: %s", member_text(row, key));
	return table_value(row, key);
}

int command_history(struct client *client, const struct arguments *args, struct error *err)
{
	const bool is_plain = args->option[OPT_JSON] || args->option[OPT_QUIET];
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

int command_rollback(struct client *client, const struct arguments *args, struct error *err)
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
