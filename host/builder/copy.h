/*
 * copy.h - COPY, from an upload whose members are named as in the client's context.
 *
 * As under Docker, the source may have wildcards; a directory that it names gives its entries, not
 * itself; and a file goes into the destination if that is a directory, and else takes its name.
 * From a ** onwards, paths are kept.
 */
#pragma once

#include "lib/error.h"

struct copy {
	const char *source, *destination; /* as the step has them */
	const char *workdir;
	const char *owner;
	const char *mode; /* in octal, or "" for each member's own */
};

/* `upload` is a tar, plain or gzipped. */
int copy_run(int gate, const struct copy *copy, int upload, struct error *err);
