/*
 * filter.h - which paths are no part of a workspace: ignored files, secrets and repositories.
 */
#pragma once

#include <jansson.h>

#include "ignore.h"
#include "manifest.h"

struct filter {
	struct ignore local; /* its paths start at the repository's top */
	char *prefix; /* from there to the workspace: "", or a path and a slash */
	char *repository; /* the absolute path of that top, or NULL */
	struct ignore guest, secrets, includes;
	const json_t *include_patterns;
};

/* Reads the rules that come from outside the tree. Close it even after a failure. */
int filter_open(struct filter *filter, const char *directory, const json_t *includes,
		struct error *err);
void filter_close(struct filter *filter);

/* These add the rules of a directory, before its entries are judged. */
int filter_add_local(struct filter *filter, const struct path_entry *directory, int dir_fd,
		     struct error *err);
void filter_add_guest(struct filter *filter, const struct path_entry *directory, const char *lines);

/* Judges it by what each side has listed. Its parent comes first. Gives filter_leaves_out(). */
bool filter_judge(const struct filter *filter, struct path_entry *entry);
bool filter_leaves_out(const struct path_entry *entry);

/* Whether a file that starts with these bytes is a private key. */
bool filter_is_key(const void *bytes, size_t len);
/*
 * The path as a file system that ignores case might see it: in lower case, and with no dots or
 * spaces at the ends of its names. The caller frees it.
 */
char *filter_fold(const char *path);
