/*
 * template_upload.c - E2B's two calls for a build's files.
 * Runs in: redoubt. Trusts: an upload's URL for its path alone, so files go only to the appliance.
 */
#include "template_upload.h"

#include <string.h>
#include <sys/stat.h>

#include "lib/file.h"
#include "progress.h"

#define CHUNK (256 * KIB)

int template_upload_scratch(struct error *err)
{
	const char *set = getenv("TMPDIR"), *folder = set && *set ? set : "/tmp";
	AUTO_FREE char *path = xasprintf("%s/redoubt-XXXXXX", folder);
	const int fd = mkostemp(path, O_CLOEXEC);

	if (fd < 0)
		return fail_errno(err, "make a file in %.100s (TMPDIR chooses where)", folder);
	unlink(path);
	return fd;
}

static int send_file(struct http *http, int fd, uint64_t size, const volatile sig_atomic_t *stop,
		     struct error *err)
{
	AUTO_FREE char *bytes = xcalloc(CHUNK, 1);
	int refused = 0;

	http_header(http, "Content-Length", "%llu", (unsigned long long)size);
	for (uint64_t at = 0; at < size && !refused; at += CHUNK) {
		const size_t len = MIN(CHUNK, size - at);

		if (*stop)
			return fail(err, ERR_INVALID, "the upload was interrupted");
		if (fd_read_at(fd, bytes, len, at) < 0)
			return fail_errno(err, "read a temporary file");
		refused = http_send_part(http, bytes, len, err);
		progress_add(len);
	}
	return refused < 0 ? -1 : client_read_json(http, NULL, err);
}

static const char *path_of(const char *url)
{
	const char *authority = strstr(url, "://");
	const char *path = authority ? strchr(authority + strlen("://"), '/') : NULL;

	return path && !strpbrk(path, " \t\r\n") ? path : NULL;
}

int template_upload(struct client *client, const char *template_id, const char *hash, int fd,
		    const volatile sig_atomic_t *stop, struct error *err)
{
	AUTO_FREE char *target = xasprintf("/templates/%s/files/%s", template_id, hash);
	AUTO_JSON json_t *reply = NULL;
	struct stat info;
	int result;

	if (client_call(client, "GET", target, NULL, &reply, err) < 0)
		return -1;
	if (json_is_true(json_object_get(reply, "present")))
		return 0;
	if (!path_of(member_text(reply, "url")))
		return fail(err, ERR_INVALID, "the appliance gave no URL for the files");
	if (fstat(fd, &info) < 0)
		return fail_errno(err, "read a temporary file");
	progress_begin("uploading files", (uint64_t)info.st_size, PROGRESS_BYTES);
	http_begin(&client->api, "PUT", path_of(member_text(reply, "url")));
	result = send_file(&client->api, fd, (uint64_t)info.st_size, stop, err);
	progress_end();
	return result;
}
