/*
 * partial.c - writing under a hidden name, then renaming. O_TMPFILE would be simpler, but the file
 * systems of removable media lack it.
 * Runs in: redoubt.
 */
#include "partial.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static char hidden[PATH_MAX + 16];

static void delete_and_end(int number)
{
	unlink(hidden);
	signal(number, SIG_DFL);
	raise(number);
}

char *partial_resolve(const char *path)
{
	struct stat info;

	if (stat(path, &info) < 0)
		return xstrdup(path);
	return S_ISREG(info.st_mode) ? realpath(path, NULL) : NULL;
}

int partial_open(const char *path, struct error *err)
{
	static const int fatal[] = { SIGHUP, SIGINT, SIGTERM };
	const char *slash = strrchr(path, '/');
	int fd;

	snprintf(hidden, sizeof(hidden), "%.*s.redoubt-XXXXXX", slash ? (int)(slash + 1 - path) : 0,
		 path);
	for (size_t i = 0; i < ARRAY_LEN(fatal); i++)
		if (signal(fatal[i], delete_and_end) == SIG_IGN)
			signal(fatal[i], SIG_IGN); /* nohup stays in force */
	fd = mkostemp(hidden, O_CLOEXEC);
	return fd < 0 ? fail_errno(err, "create %s", path) : fd;
}

int partial_close(int fd, int result, const char *path, struct error *err)
{
	const int closed = close(fd);

	if (result == 0 && (closed < 0 || rename(hidden, path) < 0))
		result = fail_errno(err, "write %s", path);
	if (result < 0)
		unlink(hidden);
	return result;
}
