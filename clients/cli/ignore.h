/*
 * ignore.h - patterns that leave files out, as in .gitignore and .dockerignore. The last one that
 * matches decides. Paths are relative to the top of the tree, with no "./".
 */
#pragma once

#include "lib/error.h"

enum ignore_dialect {
	/* A pattern with no inner slash matches at any depth; a last slash means a directory. */
	IGNORE_GIT,
	/* Every pattern starts at the top, and also matches all below what it names. */
	IGNORE_DOCKER,
};

/* A zeroed one is empty, and git's. */
struct ignore {
	enum ignore_dialect dialect;
	struct ignore_rule *rules;
	size_t count;
};

void ignore_free(struct ignore *ignore);
#define AUTO_IGNORE __attribute__((cleanup(ignore_free)))

/*
 * Adds lines of patterns that apply below `base`, which is "" or ends in a slash. Any line ending,
 * a byte-order mark and blanks around a pattern are fine.
 */
void ignore_add(struct ignore *ignore, const char *base, const char *lines);
/* Likewise from a file. One that is missing, or is no regular file, adds nothing. */
int ignore_add_file(struct ignore *ignore, const char *base, int dir_fd, const char *path,
		    struct error *err);
/* Drops the rules after the first `count`: for a walk that leaves a directory. */
void ignore_truncate(struct ignore *ignore, size_t count);

/* Whether it is left out. For git, its parents are not considered: a walk does not enter those. */
bool ignore_matches(const struct ignore *ignore, const char *path, bool is_directory);
/* Whether a pattern starts with "!". Docker's can bring back a file of an ignored directory. */
bool ignore_has_exceptions(const struct ignore *ignore);
