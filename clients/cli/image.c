/*
 * image.c - the commands about a team's images.
 * Runs in: redoubt.
 */
#include "image.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "command.h"
#include "progress.h"
#include "registry.h"
#include "table.h"
#include "text.h"

#define IMAGES OWN_ROUTES "/images"
#define LINE_MAX_LEN (4 * MIB)

static const struct flag opt_name = { 0, "name", "NAME",
				      "its name, such as app:1.0 (default: the archive's)" };

static char *image_target(const char *name)
{
	AUTO_FREE char *escaped = url_escape(name);

	return xasprintf(IMAGES "/%s", escaped);
}

json_t *image_inspect(struct client *client, const char *name, struct error *err)
{
	AUTO_FREE char *target = image_target(name);
	json_t *image = NULL;

	return client_call(client, "GET", target, NULL, &image, err) < 0 ? NULL : image;
}

static json_t *read_line(struct http *http, struct error *err)
{
	const uint8_t *end;
	json_t *line;

	while (!http->body.len || !(end = memchr(http->body.data, '\n', http->body.len))) {
		const int more = http->body.len < LINE_MAX_LEN ? http_read(http, err) : 0;

		if (more == 0)
			error_set(err, ERR_UNAVAILABLE,
				  "the reply does not say how the pull ended");
		if (more <= 0)
			return NULL;
	}
	line = json_loadb((const char *)http->body.data, (size_t)(end - http->body.data), 0, NULL);
	buf_consume(&http->body, (size_t)(end + 1 - http->body.data));
	if (!line)
		error_set(err, ERR_INVALID, "%s did not answer in JSON", http->url->authority);
	return line;
}

static void show_progress(const json_t *line, uint64_t *shown)
{
	const uint64_t done = (uint64_t)json_integer_value(json_object_get(line, "done"));
	const uint64_t total = (uint64_t)json_integer_value(json_object_get(line, "total"));

	if (!*shown)
		progress_begin("downloading the image", total, PROGRESS_BYTES);
	progress_add(done - *shown);
	*shown = done;
	if (done == total)
		progress_begin("unpacking the image", 0, PROGRESS_BYTES);
}

static json_t *follow_pull(struct http *http, struct error *err)
{
	for (uint64_t shown = 0;;) {
		AUTO_JSON json_t *line = read_line(http, err);
		const json_t *failure = json_object_get(line, "error");

		if (failure)
			error_set(err,
				  client_error_kind((int)json_integer_value(
					  json_object_get(failure, "code"))),
				  "%s", member_text(failure, "message"));
		if (!line || failure)
			return NULL;
		if (json_object_get(line, "image"))
			return json_incref(json_object_get(line, "image"));
		show_progress(line, &shown);
	}
}

static json_t *pull(struct client *client, const char *reference, json_t *request,
		    struct error *err)
{
	json_t *image = NULL;

	if (member_set_text(request, "reference", reference, err) < 0)
		return NULL;
	json_object_set_new(request, "progress", json_true());
	progress_begin("looking for the image", 0, PROGRESS_BYTES);
	client_begin(client, "POST", IMAGES "/pull");
	client->api.timeout_s = 0; /* the appliance keeps the time */
	if (client_send_json(&client->api, request, err) == 0 &&
	    client_await_success(&client->api, err) == 0)
		image = follow_pull(&client->api, err);
	progress_end();
	return image;
}

json_t *image_pull(struct client *client, const char *reference, struct error *err)
{
	AUTO_JSON json_t *request = json_object();

	return pull(client, reference, request, err);
}

/* What is written like a file is one even if it is missing: a typo must not reach a registry. */
bool image_is_archive(const char *word)
{
	static const char *const patterns[] = { "-",	 "[./~]*",   "*.tar",
						"*.tgz", "*.tar.gz", "*.tar.zst" };
	struct stat info;

	for (size_t i = 0; i < ARRAY_LEN(patterns); i++)
		if (fnmatch(patterns[i], word, FNM_CASEFOLD) == 0)
			return true;
	return stat(word, &info) == 0 && !S_ISDIR(info.st_mode);
}

static int open_archive(const char *path, uint64_t *size, struct error *err)
{
	AUTO_FD int fd =
		strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	struct stat info;

	if (fd < 0 || fstat(fd, &info) < 0)
		return fail_errno(err, "open %.150s", path);
	if (S_ISDIR(info.st_mode))
		return fail(err, ERR_INVALID,
			    "%.80s is a folder; pipe an OCI layout in with `tar -cC FOLDER .`, "
			    "and name it -",
			    path);
	if (isatty(fd))
		return fail(err, ERR_INVALID,
			    "the input is a terminal; pipe `docker save` into it");
	*size = S_ISREG(info.st_mode) ? (uint64_t)info.st_size : 0;
	return take_fd(&fd);
}

json_t *image_upload(struct client *client, const char *path, const char *name, struct error *err)
{
	AUTO_BUF struct buf address = { 0 };
	AUTO_FREE char *target = NULL;
	uint64_t size = 0;
	AUTO_FD int fd = open_archive(path, &size, err);
	json_t *image = NULL;
	int result;

	if (fd < 0)
		return NULL;
	buf_printf(&address, IMAGES);
	url_add_parameter(&address, "name", name);
	target = text_of(&address);
	client_begin(client, "POST", target);
	client->api.timeout_s = 0; /* the import may wait its turn, and unpacks for minutes after */
	progress_begin("uploading the image", size, PROGRESS_BYTES);
	result = client_send_file(&client->api, fd, err);
	progress_end();
	progress_begin("unpacking the image", 0, PROGRESS_BYTES);
	if (result >= 0)
		result = client_read_json(&client->api, &image, err);
	progress_end();
	if (result < 0)
		error_wrap(err, "%.60s", strcmp(path, "-") == 0 ? "standard input" : path);
	return result < 0 ? NULL : image;
}

/* Takes `image`, which is NULL after a failure. */
static int show_stored(const struct arguments *args, json_t *image)
{
	if (!image)
		return -1;
	table_show_member(args, image, "name");
	json_decref(image);
	return 0;
}

static int command_image_import(struct client *client, const struct arguments *args,
				struct error *err)
{
	return show_stored(
		args, image_upload(client, args->words[0], arguments_get(args, &opt_name), err));
}

static int command_image_pull(struct client *client, const struct arguments *args,
			      struct error *err)
{
	AUTO_JSON json_t *request = json_object();

	if (registry_add_login(args, request, err) < 0)
		return -1;
	return show_stored(args, pull(client, args->words[0], request, err));
}

static char *format_id(const json_t *row, const char *key)
{
	const char *digest = member_text(row, key), *colon = strchr(digest, ':');

	return xasprintf("%.12s", colon ? colon + 1 : digest);
}

static int command_image_ls(struct client *client, const struct arguments *args, struct error *err)
{
	static const struct column columns[] = {
		{ "NAME", "name", NULL },
		{ "ID", "id", format_id },
		{ "LAYERS", "layers", NULL },
		{ "FILES", "files", NULL },
		{ "MIB", "sizeMB", NULL },
		{ "IMPORTED", "createdAt", table_time },
		{ NULL },
	};
	AUTO_JSON json_t *images = client_list(client, IMAGES, err);

	if (!images)
		return -1;
	table_show(args, columns, images);
	return 0;
}

static int command_image_rm(struct client *client, const struct arguments *args, struct error *err)
{
	for (int i = 0; i < args->count; i++) {
		AUTO_FREE char *target = image_target(args->words[i]);

		if (client_call(client, "DELETE", target, NULL, NULL, err) < 0)
			return -1;
	}
	return 0;
}

const struct command image_commands[] = {
	{ "image import",
	  "ARCHIVE",
	  "store an image from a `docker save` or OCI archive, and print its name",
	  command_image_import,
	  { 1, 1, FLAGS(&opt_name), false },
	  "docker save ubuntu:22.04 | redoubt image import -\n"
	  "redoubt image import --name app:1.0 app.oci.tar",
	  0 },
	{ "image pull",
	  "REFERENCE",
	  "store an image from an allowed registry, and print its name",
	  command_image_pull,
	  { 1, 1, FLAGS(&opt_registry_user), false },
	  "redoubt image pull registry.example.com/team/app:1.0\n"
	  "redoubt image pull --username ci registry.example.com/team/app:1.0 <password.txt",
	  0 },
	{ "image ls",
	  "",
	  "list your team's images",
	  command_image_ls,
	  { 0, 0, FLAGS(&opt_quiet), false },
	  "redoubt image ls",
	  0 },
	{ "image rm",
	  "NAME...",
	  "delete images; templates made from them go on working",
	  command_image_rm,
	  { 1, INT_MAX, NULL, false },
	  "redoubt image rm ubuntu:22.04",
	  COMMAND_SILENT },
	{ NULL },
};
