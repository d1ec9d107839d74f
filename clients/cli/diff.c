/*
 * diff.c - the command that lists the files that differ between two states of a sandbox.
 * Runs in: redoubt. Trusts: no text in a reply; guests name their files.
 */
#include <ctype.h>
#include <string.h>

#include "command.h"
#include "sandbox.h"
#include "table.h"
#include "text.h"

#define MOST_CHANGES "100000"

const struct flag opt_path = { 0, "path", "PATH", "only this path, and all below it" };

static void print_change(const json_t *change)
{
	AUTO_FREE char *path = text_printable(member_text(change, "path"), NULL);
	const char *what = member_text(change, "change");
	const bool is_directory = strcmp(member_text(change, "type"), "directory") == 0;

	printf("%c %s%s\n", isalpha((uint8_t)*what) ? toupper((uint8_t)*what) : '?', path,
	       is_directory ? "/" : "");
}

static int command_diff(struct client *client, const struct arguments *args, struct error *err)
{
	AUTO_BUF struct buf query = { 0 };
	AUTO_FREE char *suffix = NULL, *sandbox = NULL, *target = NULL;
	AUTO_JSON json_t *reply = NULL;
	const json_t *changes;

	url_add_parameter(&query, "limit", MOST_CHANGES);
	url_add_parameter(&query, "from", args->words[1]);
	url_add_parameter(&query, "to", args->words[1] ? args->words[2] : NULL);
	url_add_parameter(&query, "path", arguments_get(args, &opt_path));
	suffix = text_of(&query);
	sandbox = sandbox_target(args->words[0], "/diff");
	target = xasprintf(OWN_ROUTES "%s%s", sandbox, suffix);
	if (client_call_slow(client, "GET", target, NULL, &reply, err) < 0)
		return -1;
	changes = json_object_get(reply, "changes");
	if (arguments_get(args, &opt_json))
		table_print_json(stdout, reply);
	for (size_t i = 0; !arguments_get(args, &opt_json) && i < json_array_size(changes); i++)
		print_change(json_array_get(changes, i));
	if (json_is_true(json_object_get(reply, "truncated")))
		return fail(err, ERR_EXHAUSTED,
			    "these are only the first %zu: narrow it with --path",
			    json_array_size(changes));
	return 0;
}

const struct command diff_commands[] = {
	{ "diff",
	  "ID [FROM|image [TO]]",
	  "list files that differ between checkpoints; by default, start and now",
	  command_diff,
	  { 1, 3, FLAGS(&opt_path), false },
	  "redoubt diff $id\n"
	  "redoubt diff --path /etc $id 1 3",
	  0 },
	{ NULL },
};
