/*
 * inspect.c - the commands ls, kill, logs and status.
 * Runs in: redoubt. Trusts: no text in a reply; log lines come from guests.
 */
#include "command.h"
#include "sandbox.h"
#include "table.h"
#include "text.h"

#define FOLLOW_INTERVAL_S 1

/* The server decodes this parameter twice, splits it into pairs, and decodes each side again. */
static char *metadata_filter(json_t *metadata)
{
	AUTO_BUF struct buf pairs = { 0 };
	AUTO_FREE char *joined = NULL, *once = NULL;
	const char *key;
	json_t *value;

	json_object_foreach(metadata, key, value) {
		AUTO_FREE char *left = url_escape(key);
		AUTO_FREE char *right = url_escape(json_string_value(value));

		buf_printf(&pairs, "%s%s=%s", pairs.len ? "&" : "", left, right);
	}
	joined = text_of(&pairs);
	once = url_escape(joined);
	return url_escape(once);
}

static char *template_cell(const json_t *row, const char *key)
{
	return table_value(row, *member_text(row, "alias") ? "alias" : key);
}

static char *sandbox_state_cell(const json_t *row, const char *key)
{
	return json_is_true(json_object_get(row, "standby")) ? xstrdup("standby")
							     : table_value(row, key);
}

static int command_ls(struct client *client, const struct arguments *args, struct error *err)
{
	static const struct column columns[] = {
		{ "ID", "sandboxID", NULL },
		{ "TEMPLATE", "templateID", template_cell },
		{ "STATE", "state", sandbox_state_cell },
		{ "CPUS", "cpuCount", NULL },
		{ "MEMORY(MiB)", "memoryMB", NULL },
		{ "STARTED", "startedAt", table_time },
		{ "ENDS", "endAt", table_time },
		{ "METADATA", "metadata", NULL },
		{ NULL },
	};
	AUTO_FREE char *filter = metadata_filter(args->metadata);
	AUTO_FREE char *target =
		xasprintf("/v2/sandboxes%s%s", *filter ? "?metadata=" : "", filter);
	AUTO_JSON json_t *sandboxes = client_list(client, target, err);

	if (!sandboxes)
		return -1;
	table_show(args, columns, sandboxes);
	return 0;
}

static int command_kill(struct client *client, const struct arguments *args, struct error *err)
{
	struct error missing = { 0 }; /* the last, which is the command's */
	int status = EXIT_SUCCESS;

	for (int i = 0; i < args->count; i++) {
		if (sandbox_kill(client, args->words[i], err) == 0)
			continue;
		if (err->kind != ERR_NOT_FOUND)
			return -1;
		if (status < 0)
			text_report("%s", missing.text);
		missing = *err;
		status = -1;
	}
	*err = missing;
	return status;
}

static void print_log_entry(const json_t *entry, bool as_json)
{
	AUTO_FREE char *line =
		as_json ? json_dumps(entry, JSON_ENSURE_ASCII | JSON_ENCODE_ANY)
			: xasprintf("%s %-5s %s", member_text(entry, "timestamp"),
				    member_text(entry, "level"), member_text(entry, "message"));
	AUTO_FREE char *safe = text_printable(line ? line : "", NULL);

	puts(safe);
}

static size_t occurrences(const json_t *entries, size_t end, const json_t *entry)
{
	size_t count = 0;

	for (size_t i = 0; i < end; i++)
		count += json_equal(json_array_get(entries, i), entry) != 0;
	return count;
}

/*
 * Prints what `*seen` lacks, then replaces it. A log is short, and merged from two clocks, so a
 * time would be no sound cursor into it.
 */
static int print_new_logs(struct client *client, const struct arguments *args, json_t **seen,
			  struct error *err)
{
	AUTO_FREE char *path = sandbox_target(args->words[0], "/logs");
	AUTO_FREE char *target = xasprintf("/v2%s", path);
	AUTO_JSON json_t *reply = NULL;
	json_t *entries;

	if (client_call(client, "GET", target, NULL, &reply, err) < 0)
		return -1;
	entries = json_object_get(reply, "logs");
	for (size_t i = 0; i < json_array_size(entries); i++) {
		const json_t *entry = json_array_get(entries, i);

		if (occurrences(entries, i, entry) >=
		    occurrences(*seen, json_array_size(*seen), entry))
			print_log_entry(entry, arguments_get(args, &opt_json));
	}
	json_decref(*seen);
	*seen = json_incref(entries);
	return fflush(stdout) == 0 ? 0 : fail_errno(err, "write to standard output");
}

static int command_logs(struct client *client, const struct arguments *args, struct error *err)
{
	AUTO_FREE char *sandbox = sandbox_target(args->words[0], "");
	AUTO_JSON json_t *seen = NULL;

	while (arguments_get(args, &opt_follow)) {
		if (client_call(client, "GET", sandbox, NULL, NULL, err) < 0) {
			if (err->kind != ERR_NOT_FOUND)
				return -1;
			break;
		}
		if (print_new_logs(client, args, &seen, err) < 0)
			return -1;
		sleep(FOLLOW_INTERVAL_S);
	}
	return print_new_logs(client, args, &seen, err);
}

static json_int_t number(const json_t *row, const char *key)
{
	return json_integer_value(json_object_get(row, key));
}

static char *state_cell(const json_t *row, const char *key)
{
	if (json_is_true(json_object_get(row, key)))
		return xstrdup("ready");
	return xasprintf("not ready: %s", member_text(row, "problem"));
}

static char *space_cell(const json_t *row, const char *key)
{
	AUTO_FREE char *available = xasprintf("%sAvailableMB", key);
	AUTO_FREE char *total = xasprintf("%sTotalMB", key);

	return xasprintf("%lld of %lld MiB available", number(row, available), number(row, total));
}

static char *pool_cell(const json_t *row, const char *key)
{
	return xasprintf("%lld of %lld ready", number(row, key), number(row, "poolSize"));
}

static char *uptime_cell(const json_t *row, const char *key)
{
	json_int_t minutes = number(row, key) / 60;

	return xasprintf("%lldd %lldh %lldm", minutes / 60 / 24, minutes / 60 % 24, minutes % 60);
}

static char *caller_cell(const json_t *row, const char *key)
{
	const json_t *caller = json_object_get(row, key);

	return xasprintf("%s (%s, team %s)", member_text(caller, "name"),
			 member_text(caller, "role"), member_text(caller, "teamName"));
}

static int command_status(struct client *client, const struct arguments *args, struct error *err)
{
	static const struct column lines[] = {
		{ "State", "ready", state_cell },
		{ "Version", "version", NULL },
		{ "Uptime", "uptimeSeconds", uptime_cell },
		{ "Time", "time", table_time },
		{ "Clock synchronized", "clockSynchronized", NULL },
		{ "KVM", "kvm", NULL },
		{ "Data disk", "persistent", NULL },
		{ "Installed", "installed", NULL },
		{ "Secure Boot", "secureBoot", NULL },
		{ "TPM", "tpm", NULL },
		{ "Disk encrypted", "diskEncrypted", NULL },
		{ "Lacks", "lacks", NULL },
		{ "Rescue shell", "rescueShell", NULL },
		{ "CPUs", "cpus", NULL },
		{ "SMT", "smt", NULL },
		{ "Memory", "memory", space_cell },
		{ "Memory pressure", "memoryPressure", NULL },
		{ "Disk", "disk", space_cell },
		{ "Pool", "pooled", pool_cell },
		{ "Domain", "domain", NULL },
		{ "Your key", "key", caller_cell },
		{ "Your sandboxes", "sandboxes", NULL },
		{ NULL },
	};
	AUTO_JSON json_t *status = NULL, *caller = NULL;

	if (client_call(client, "GET", OWN_ROUTES "/status", NULL, &status, err) < 0 ||
	    client_call(client, "GET", OWN_ROUTES "/whoami", NULL, &caller, err) < 0)
		return -1;
	json_object_set(status, "key", caller);
	if (arguments_get(args, &opt_json))
		table_print_json(stdout, status);
	else
		table_print_record(stdout, lines, status);
	return json_is_true(json_object_get(status, "ready")) ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command inspect_commands[] = {
	{ "ls",
	  "",
	  "list your team's sandboxes",
	  command_ls,
	  { 0, 0, FLAGS(&opt_metadata, &opt_quiet), false },
	  "redoubt ls -m project=site",
	  0 },
	{ "logs",
	  "ID",
	  "print what has happened to a sandbox",
	  command_logs,
	  { 1, 1, FLAGS(&opt_follow), false },
	  "redoubt logs -f $id",
	  0 },
	{ "kill",
	  "ID...",
	  "end sandboxes",
	  command_kill,
	  { 1, INT_MAX, NULL, false },
	  "redoubt kill $id",
	  COMMAND_SILENT },
	{ "status",
	  "",
	  "show the appliance's state; fail unless it is ready",
	  command_status,
	  { 0, 0, FLAGS(&opt_node), false },
	  "redoubt status",
	  0 },
	{ NULL },
};
