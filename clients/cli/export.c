/*
 * export.c - the commands export and import.
 * Runs in: redoubt. It moves the file's bytes, and reads none of them.
 */
#include <fcntl.h>
#include <string.h>

#include "command.h"
#include "download.h"
#include "table.h"
#include "text.h"

static const struct flag opt_with_image = { 0, "with-image", NULL,
					    "add the root image, for another build" };
static const struct flag opt_name = { 0, "name", "NAME",
				      "call it this (default: the name in the file)" };

static int command_export(struct client *client, const struct arguments *args, struct error *err)
{
	AUTO_FREE char *name = url_escape(args->words[0]);
	AUTO_FREE char *target =
		xasprintf(OWN_ROUTES "/snapshots/%s/export?memory=%s&image=%s", name,
			  arguments_get(args, &opt_disk_only) ? "false" : "true",
			  arguments_get(args, &opt_with_image) ? "true" : "false");

	return download_to(client, target, args->words[1], err);
}

static void warn_of_losses(const json_t *snapshot)
{
	const char *cause = member_text(snapshot, "memoryDropped");

	if (*cause)
		text_report("its memory cannot run here, so it will start from its disk: %s",
			    cause);
	if (json_is_false(json_object_get(snapshot, "memory")) &&
	    json_is_false(json_object_get(snapshot, "diskSynced")))
		text_report("the guest had not flushed its disk, so its last writes are lost");
}

static int command_import(struct client *client, const struct arguments *args, struct error *err)
{
	const char *path = args->words[0];
	AUTO_FREE char *name =
		url_escape(arguments_get(args, &opt_name) ? arguments_get(args, &opt_name) : "");
	AUTO_FREE char *target = xasprintf(OWN_ROUTES "/snapshots/import?name=%s", name);
	AUTO_FD int fd =
		strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	AUTO_JSON json_t *snapshot = NULL;

	if (fd < 0)
		return fail_errno(err, "open %s", path);
	client_begin_slow(client, "POST", target);
	if (client_upload(&client->api, fd, &snapshot, err) < 0)
		return fail_wrap(err, "%.60s", path);
	warn_of_losses(snapshot);
	table_show_member(args, snapshot, "snapshotID");
	return 0;
}

const struct command export_commands[] = {
	{ "export",
	  "SNAPSHOT FILE",
	  "write a snapshot to one file; - is standard output",
	  command_export,
	  { 2, 2, FLAGS(&opt_disk_only, &opt_with_image), false },
	  "redoubt export prepared prepared.redoubt",
	  COMMAND_SILENT },
	{ "import",
	  "FILE",
	  "make a snapshot of an exported file, and print its name",
	  command_import,
	  { 1, 1, FLAGS(&opt_name), false },
	  "redoubt import --name prepared prepared.redoubt",
	  0 },
	{ NULL },
};
