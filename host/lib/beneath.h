/*
 * beneath.h - reads and replaces what is beneath a directory. A path is taken a name at a time:
 * no link is followed, and "", "." and ".." are not names, so nothing outside is ever reached.
 */
#pragma once

#include "lib/error.h"
#include "lib/stamp.h"

bool beneath_is_name(const char *name);
/* As openat(), for reading; it never waits on a pipe. An empty path is the directory itself. */
int beneath_open(int root_fd, const char *path, int flags);
/* Whether this errno means that the path leads to nothing, or only through a link. */
bool beneath_is_absent(int number);

#define BENEATH_REFUSED 1

/* Makes `path` into something else, if it still is what it was. Missing parents are made. */
struct beneath_put {
	int root_fd;
	const char *path;
	struct stamp expected;
	mode_t mode; /* a type, with S_IXUSR for a program; 0 removes it */
	const char *link;
	uid_t uid; /* of all that is made; -1 for our own */
	gid_t gid;
	bool in_place; /* quicker, but a new file can be seen before it is whole */

	int fd; /* for a file's content, between the two calls; starts as -1, as does the next */
	int dir_fd;
	const char *name, *staged;
	char hidden[32];
};

/*
 * Both give 0, -1, or BENEATH_REFUSED if the path or the way to it is not as expected, or a
 * directory that must go is not empty. A replaced file keeps its permissions.
 */
int beneath_put_begin(struct beneath_put *put, struct error *err);
int beneath_put_finish(struct beneath_put *put, struct stat *status, struct error *err);
/* Removes what was begun and not finished. */
void beneath_put_close(struct beneath_put *put);
#define AUTO_PUT __attribute__((cleanup(beneath_put_close)))
