/*
 * files.c - file calls and transfers.
 * Runs in: redoubt.
 */
#include "files.h"

#include <string.h>

#include "lib/file.h"
#include "process.h"

#define SERVICE "/filesystem.Filesystem/"
#define UPLOAD_CHUNK (256 * KIB)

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
	struct http *http = begin_transfer(client, sandbox, "POST", path);
	AUTO_FREE char *bytes = xcalloc(UPLOAD_CHUNK, 1);
	ssize_t len;
	int stopped;

	http_header(http, "Content-Type", "application/octet-stream");
	do {
		len = read(fd, bytes, UPLOAD_CHUNK);
		if (len < 0)
			return fail_errno(err, "read");
		stopped = http_send_chunk(http, bytes, (size_t)len, err);
	} while (len && !stopped);
	if (stopped < 0 || client_read_json(http, NULL, err) < 0)
		return -1;
	return stopped ? fail(err, ERR_UNAVAILABLE, "the server stopped reading the file") : 0;
}

int files_download(struct client *client, const struct sandbox *sandbox, const char *path, int fd,
		   struct error *err)
{
	struct http *http = begin_transfer(client, sandbox, "GET", path);
	int more;

	if (http_send(http, NULL, 0, err) < 0 || client_await_success(http, err) < 0)
		return -1;
	do {
		if (fd_write(fd, http->body.data, http->body.len) < 0)
			return fail_errno(err, "write");
		buf_consume(&http->body, http->body.len);
	} while ((more = http_read(http, err)) > 0);
	return more;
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
