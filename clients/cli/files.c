/*
 * files.c - file calls and transfers.
 * Runs in: redoubt.
 */
#include "files.h"

#include <string.h>

#include "process.h"

#define SERVICE "/filesystem.Filesystem/"

static struct http *begin_transfer(struct client *client, const struct sandbox *sandbox,
				   const char *method, const char *path)
{
	AUTO_FREE char *file = url_escape(path);
	AUTO_FREE char *user = url_escape(sandbox->user ? sandbox->user : "");
	AUTO_FREE char *target =
		xasprintf("/files?path=%s%s%s", file, *user ? "&username=" : "", user);

	return sandbox_begin(client, sandbox, method, target);
}

int files_upload(struct client *client, const struct sandbox *sandbox, const char *path, int fd,
		 struct error *err)
{
	return client_upload(begin_transfer(client, sandbox, "POST", path), fd, NULL, err);
}

int files_download(struct client *client, const struct sandbox *sandbox, const char *path, int fd,
		   struct error *err)
{
	return client_download(begin_transfer(client, sandbox, "GET", path), fd, err);
}

static int call(struct client *client, const struct sandbox *sandbox, const char *target,
		const char *path, json_t **reply, struct error *err)
{
	AUTO_JSON json_t *request = json_object();

	if (member_set_text(request, "path", path, err) < 0)
		return -1;
	return sandbox_call(client, sandbox, target, request, reply, err);
}

json_t *files_stat(struct client *client, const struct sandbox *sandbox, const char *path,
		   struct error *err)
{
	AUTO_JSON json_t *reply = NULL;

	if (call(client, sandbox, SERVICE "Stat", path, &reply, err) < 0)
		return NULL;
	if (!json_object_get(reply, "entry"))
		error_set(err, ERR_INVALID, "the server's reply does not describe a file");
	return json_incref(json_object_get(reply, "entry"));
}

json_t *files_list(struct client *client, const struct sandbox *sandbox, const char *path,
		   struct error *err)
{
	AUTO_JSON json_t *reply = NULL;
	json_t *entries;

	if (call(client, sandbox, SERVICE "ListDir", path, &reply, err) < 0)
		return NULL;
	entries = json_object_get(reply, "entries");
	return entries ? json_incref(entries) : json_array();
}

int files_make_directory(struct client *client, const struct sandbox *sandbox, const char *path,
			 struct error *err)
{
	if (call(client, sandbox, SERVICE "MakeDir", path, NULL, err) < 0)
		return err->kind == ERR_CONFLICT ? 0 : -1;
	return 0;
}

int files_make_executable(struct client *client, const struct sandbox *sandbox, const char *path,
			  struct error *err)
{
	AUTO_JSON json_t *entry = files_stat(client, sandbox, path, err);
	const char *const argv[] = { "chmod", "+x", "--", member_text(entry, "path"), NULL };
	AUTO_BUF struct buf output = { 0 };
	struct process process;
	int status;

	if (!entry || process_start(client, sandbox, &(struct process_spec){ .argv = argv },
				    &process, err) < 0)
		return -1;
	status = process_collect(&process, &output, err);
	return status > 0 ? fail(err, ERR_INVALID, "chmod +x ended with status %d", status)
			  : status;
}

bool files_is_directory(const json_t *entry)
{
	return strcmp(member_text(entry, "type"), "FILE_TYPE_DIRECTORY") == 0;
}

bool files_is_link(const json_t *entry)
{
	return json_is_true(json_object_get(entry, "isSymlink")) ||
	       *member_text(entry, "symlinkTarget");
}
