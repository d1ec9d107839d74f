/*
 * export.c - the commands export and import.
 * Runs in: redoubt. It moves the file's bytes, and reads none of them.
 */
#include <fcntl.h>
#include <string.h>

#include "command.h"
#include "partial.h"
#include "table.h"
#include "text.h"

static const struct flag opt_with_image = { 0, "with-image", NULL,
					    "add the root image, for another build" };
static const struct flag opt_name = { 0, "name", "NAME",
				      "call it this (default: the name in the file)" };

static int download(struct client *client, const struct arguments *args, int fd, struct error *err)
{
	AUTO_FREE char *name = url_escape(args->words[0]);
	AUTO_FREE char *target =
		xasprintf(OWN_ROUTES "/snapshots/%s/export?memory=%s&image=%s", name,
			  arguments_get(args, &opt_disk_only) ? "false" : "true",
			  arguments_get(args, &opt_with_image) ? "true" : "false");

	if (isatty(fd))
		return fail(err, ERR_INVALID, "an export is not written to a terminal");
	client_begin_slow(client, "GET", target);
	return client_download(&client->api, fd, err);
}

/* It is flushed, because the medium is likely to be pulled out next. */
static int download_whole(struct client *client, const struct arguments *args, const char *path,
			  struct error *err)
{
	const int fd = partial_open(path, err);
	int result;

	if (fd < 0)
		return -1;
	result = download(client, args, fd, err);
	if (result == 0 && fsync(fd) < 0)
		result = fail_errno(err, "write %s", path);
	return partial_close(fd, result, path, err);
}

static int command_export(struct client *client, const struct arguments *args, struct error *err)
{
	const char *path = args->words[1];
	AUTO_FREE char *resolved = partial_resolve(path);
	AUTO_FD int device = -1;

	if (strcmp(path, "-") == 0)
		return download(client, args, STDOUT_FILENO, err);
	if (resolved)
		return download_whole(client, args, resolved, err);
	device = open(path, O_WRONLY | O_CLOEXEC);
	return device < 0 ? fail_errno(err, "open %s", path) : download(client, args, device, err);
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
