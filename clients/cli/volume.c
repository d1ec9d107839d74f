/*
 * volume.c - the commands about a team's volumes, and the files in them.
 * Runs in: redoubt.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "command.h"
#include "partial.h"
#include "table.h"
#include "text.h"

#define DEEPEST "&depth=255"

const struct flag opt_volume = { 'v', "volume", "NAME:PATH,...",
				 "mount a volume; may be repeated" };
static const struct flag opt_size = { 0, "size", "MIB",
				      "the most that it can hold (default: 4096)" };

/* Gives the PATH of NAME:PATH, or NULL. */
static const char *path_of(const char *word)
{
	const char *colon = strchr(word, ':');

	return colon ? colon + 1 : NULL;
}

static char *volume_target(const char *word)
{
	AUTO_FREE char *name = xmemdup(word, strcspn(word, ":"));
	AUTO_FREE char *escaped = url_escape(name);

	return xasprintf("/volumes/%s", escaped);
}

/* Begins a request about `path` in the volume that `word` names. `more` is the rest of the query.
 */
static int begin(struct client *client, const char *method, const char *word, const char *route,
		 const char *path, const char *more, struct error *err)
{
	AUTO_FREE char *lookup = volume_target(word);
	AUTO_FREE char *id = NULL, *escaped = NULL, *target = NULL;
	AUTO_JSON json_t *volume = NULL;

	if (client_call(client, "GET", lookup, NULL, &volume, err) < 0)
		return -1;
	if (!*member_text(volume, "token"))
		return fail(err, ERR_FORBIDDEN, "this key is read-only: it cannot open a volume");
	id = url_escape(member_text(volume, "volumeID"));
	escaped = url_escape(path);
	target = xasprintf("/volumecontent/%s/%s?path=%s%s", id, route, escaped, more);
	http_begin(&client->api, method, target);
	http_header(&client->api, "Authorization", "Bearer %s", member_text(volume, "token"));
	return 0;
}

static int require_path(const char *word, struct error *err)
{
	return path_of(word) ? 0 : fail(err, ERR_INVALID, "\"%.60s\" is not NAME:PATH", word);
}

static int command_volume_create(struct client *client, const struct arguments *args,
				 struct error *err)
{
	AUTO_JSON json_t *request = json_object();
	AUTO_JSON json_t *volume = NULL;
	uint64_t size_mib = 0;

	if (member_set_text(request, "name", args->words[0], err) < 0 ||
	    arguments_number(args, &opt_size, &size_mib, err) < 0)
		return -1;
	if (arguments_get(args, &opt_size))
		json_object_set_new(request, "sizeMB", json_integer((json_int_t)size_mib));
	if (client_call(client, "POST", "/volumes", request, &volume, err) < 0)
		return -1;
	json_object_del(volume, "token"); /* output is often logged */
	table_show_member(args, volume, "volumeID");
	return 0;
}

static char *format_mode(const json_t *row, const char *key)
{
	return xasprintf("%04o", (unsigned)json_integer_value(json_object_get(row, key)));
}

static int list_files(struct client *client, const struct arguments *args, struct error *err)
{
	static const struct column columns[] = {
		{ "PATH", "path", NULL },
		{ "TYPE", "type", NULL },
		{ "MODE", "mode", format_mode },
		{ "UID", "uid", NULL },
		{ "GID", "gid", NULL },
		{ "SIZE", "size", NULL },
		{ "MODIFIED", "mtime", table_time },
		{ NULL },
	};
	const char *word = args->words[0];
	AUTO_JSON json_t *entries = NULL;

	if (begin(client, "GET", word, "dir", path_of(word) ? path_of(word) : "/",
		  arguments_get(args, &opt_recursive) ? DEEPEST : "", err) < 0 ||
	    http_send(&client->api, NULL, 0, err) < 0 ||
	    client_read_json(&client->api, &entries, err) < 0)
		return -1;
	table_show(args, columns, entries);
	return 0;
}

static int command_volume_ls(struct client *client, const struct arguments *args, struct error *err)
{
	static const struct column columns[] = {
		{ "ID", "volumeID", NULL },
		{ "NAME", "name", NULL },
		{ "MIB", "sizeMB", NULL },
		{ "CREATED", "createdAt", table_time },
		{ NULL },
	};
	AUTO_JSON json_t *volumes = NULL;

	if (args->count)
		return list_files(client, args, err);
	if (arguments_get(args, &opt_recursive))
		return fail(err, ERR_INVALID, "--recursive is for the files of a volume");
	volumes = client_list(client, "/volumes", err);
	if (!volumes)
		return -1;
	table_show(args, columns, volumes);
	return 0;
}

static int command_volume_rm(struct client *client, const struct arguments *args, struct error *err)
{
	const char *word = args->words[0];
	AUTO_FREE char *target = volume_target(word);

	if (!path_of(word))
		return client_call(client, "DELETE", target, NULL, NULL, err);
	if (begin(client, "DELETE", word, "path", path_of(word), "", err) < 0 ||
	    http_send(&client->api, NULL, 0, err) < 0)
		return -1;
	return client_read_json(&client->api, NULL, err);
}

static const char *last_name(const char *path)
{
	return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

/* A PATH that is empty or ends in a slash is a directory, and the file keeps its name and mode. */
static int command_volume_put(struct client *client, const struct arguments *args,
			      struct error *err)
{
	const char *from = args->words[0], *to = args->words[1];
	const bool is_input = strcmp(from, "-") == 0;
	AUTO_FD int fd = is_input ? dup(STDIN_FILENO) : open(from, O_RDONLY | O_CLOEXEC);
	AUTO_FREE char *path = NULL, *mode = NULL;
	struct stat info;

	if (fd < 0 || fstat(fd, &info) < 0)
		return fail_errno(err, "open %.100s", from);
	if (require_path(to, err) < 0)
		return -1;
	if (S_ISDIR(info.st_mode))
		return fail(err, ERR_INVALID, "%.100s is a directory", from);
	if (is_input && !*last_name(path_of(to)))
		return fail(err, ERR_INVALID,
			    "standard input needs a file's name, not a directory");
	path = xasprintf("%s%s", path_of(to), *last_name(path_of(to)) ? "" : last_name(from));
	mode = xasprintf("&mode=%u", info.st_mode & 0777);
	if (begin(client, "PUT", to, "file", path, is_input || !S_ISREG(info.st_mode) ? "" : mode,
		  err) < 0)
		return -1;
	return client_upload(&client->api, fd, NULL, err);
}

/* A file is replaced only once all has come. A device is written to. */
static int save(struct http *http, const char *to, struct error *err)
{
	AUTO_FREE char *file = partial_resolve(to);
	const mode_t mask = umask(0);
	int fd, result;

	umask(mask);
	if (!file) {
		AUTO_FD int device = open(to, O_WRONLY | O_TRUNC | O_CLOEXEC);

		return device < 0 ? fail_errno(err, "open %s", to)
				  : client_download(http, device, err);
	}
	fd = partial_open(file, err);
	if (fd < 0)
		return -1;
	result = client_download(http, fd, err);
	if (result == 0 && fchmod(fd, 0666 & ~mask) < 0)
		result = fail_errno(err, "write %s", to);
	return partial_close(fd, result, file, err);
}

static int command_volume_get(struct client *client, const struct arguments *args,
			      struct error *err)
{
	const char *from = args->words[0], *to = args->words[1];
	AUTO_FREE char *destination = NULL;
	struct stat info;

	if (require_path(from, err) < 0 ||
	    begin(client, "GET", from, "file", path_of(from), "", err) < 0)
		return -1;
	if (strcmp(to, "-") == 0)
		return client_download(&client->api, STDOUT_FILENO, err);
	destination = stat(to, &info) == 0 && S_ISDIR(info.st_mode)
			      ? xasprintf("%s/%s", to, last_name(path_of(from)))
			      : xstrdup(to);
	return save(&client->api, destination, err);
}

int volume_add_mounts(const struct arguments *args, json_t *request, struct error *err)
{
	const json_t *words = arguments_list(args, &opt_volume);

	if (words)
		json_object_set_new(request, "volumeMounts", json_array());
	for (size_t i = 0; i < json_array_size(words); i++) {
		const char *word = json_string_value(json_array_get(words, i));

		if (require_path(word, err) < 0)
			return fail_wrap(err, "--volume");
		json_array_append_new(json_object_get(request, "volumeMounts"),
				      json_pack("{ss% ss}", "name", word, strcspn(word, ":"),
						"path", path_of(word)));
	}
	return 0;
}

const struct command volume_commands[] = {
	{ "volume create",
	  "NAME",
	  "make a volume and print its id",
	  command_volume_create,
	  { 1, 1, FLAGS(&opt_size), false },
	  "redoubt volume create --size 8192 data",
	  0 },
	{ "volume ls",
	  "[NAME[:PATH]]",
	  "list your team's volumes, or the files in one",
	  command_volume_ls,
	  { 0, 1, FLAGS(&opt_recursive, &opt_quiet), false },
	  "redoubt volume ls\n"
	  "redoubt volume ls -r data:/",
	  0 },
	{ "volume put",
	  "FILE NAME:PATH",
	  "copy a file to a volume; - is standard input",
	  command_volume_put,
	  { 2, 2, NULL, false },
	  "redoubt volume put sales.csv data:/",
	  COMMAND_SILENT },
	{ "volume get",
	  "NAME:PATH FILE",
	  "copy a file from a volume; - is standard output",
	  command_volume_get,
	  { 2, 2, NULL, false },
	  "redoubt volume get data:/sales.csv .",
	  COMMAND_SILENT },
	{ "volume rm",
	  "NAME[:PATH]",
	  "delete a volume, or a file or a directory in one",
	  command_volume_rm,
	  { 1, 1, NULL, false },
	  "redoubt volume rm data:/sales.csv\n"
	  "redoubt volume rm data",
	  COMMAND_SILENT },
	{ NULL },
};
