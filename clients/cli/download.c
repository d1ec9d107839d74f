/*
 * download.c - it moves the bytes, and reads none of them; so it writes none to a terminal.
 * Runs in: redoubt.
 */
#include "download.h"

#include <fcntl.h>
#include <string.h>

#include "partial.h"

static int download(struct client *client, const char *target, int fd, struct error *err)
{
	if (isatty(fd))
		return fail(err, ERR_INVALID, "an export is not written to a terminal");
	client_begin_slow(client, "GET", target);
	return client_download(&client->api, fd, err);
}

/* It is flushed, because the medium is likely to be pulled out next. */
static int download_whole(struct client *client, const char *target, const char *path,
			  struct error *err)
{
	const int fd = partial_open(path, err);
	int result;

	if (fd < 0)
		return -1;
	result = download(client, target, fd, err);
	if (result == 0 && fsync(fd) < 0)
		result = fail_errno(err, "write %s", path);
	return partial_close(fd, result, path, err);
}

int download_to(struct client *client, const char *target, const char *path, struct error *err)
{
	AUTO_FREE char *resolved = partial_resolve(path);
	AUTO_FD int device = -1;

	if (strcmp(path, "-") == 0)
		return download(client, target, STDOUT_FILENO, err);
	if (resolved)
		return download_whole(client, target, resolved, err);
	device = open(path, O_WRONLY | O_CLOEXEC);
	return device < 0 ? fail_errno(err, "open %s", path)
			  : download(client, target, device, err);
}
