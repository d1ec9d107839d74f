/*
 * transfer.c - uploads and downloads.
 * Runs in: redoubt.
 */
#include "transfer.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "client.h"
#include "lib/file.h"

#define UPLOAD_CHUNK (256 * KIB)

int transfer_send(struct http *http, int fd, struct error *err)
{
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

int transfer_receive(struct http *http, int fd, struct error *err)
{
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

static int replace(struct http *http, const char *to, mode_t mode, struct error *err)
{
	const char *slash = strrchr(to, '/');
	AUTO_FREE char *partial =
		xasprintf("%.*s.redoubt-XXXXXX", slash ? (int)(slash + 1 - to) : 0, to);
	AUTO_FD int fd = mkostemp(partial, O_CLOEXEC);
	mode_t mask = umask(0);
	int result;

	umask(mask);
	if (fd < 0)
		return fail_errno(err, "create %s", to);
	result = transfer_receive(http, fd, err);
	if (result == 0 &&
	    (fchmod(fd, mode & ~mask) < 0 || close(take_fd(&fd)) < 0 || rename(partial, to) < 0))
		result = fail_errno(err, "write %s", to);
	if (result < 0)
		unlink(partial);
	return result;
}

int transfer_save(struct http *http, const char *to, mode_t mode, bool named, struct error *err)
{
	AUTO_FD int fd = -1;
	struct stat info;

	if (!named || lstat(to, &info) < 0 || S_ISREG(info.st_mode))
		return replace(http, to, mode, err);
	fd = open(to, O_WRONLY | O_TRUNC | O_CLOEXEC);
	return fd < 0 ? fail_errno(err, "open %s", to) : transfer_receive(http, fd, err);
}
