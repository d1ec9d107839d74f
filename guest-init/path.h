/*
 * path.h - what the file calls share: errors, new directories and the description of an entry.
 * They work as root, and hand what they create to the call's user.
 */
#pragma once

#include <sys/stat.h>

#include "account.h"

#define METADATA_PREFIX "user.e2b."
#define METADATA_MAX (64 * KIB) /* the kernel's limit for a value, and for a list of names */

/* Gives -1, with errno as the error's kind and cause. */
int path_fail(struct error *err, const char *action, const char *path);
/* Fails with ERR_NOT_FOUND or ERR_INVALID unless `path` leads to a directory. */
int path_require_directory(const char *path, struct error *err);
/* Joins with one slash; `base` may be "/" or empty. The result is to be freed. */
char *path_join(const char *base, const char *name);

/* Makes a directory. Gives -1 with errno. */
int path_make_directory(const char *path, const struct account *owner);
/* Makes the directories above the absolute `path`. */
int path_make_parents(const char *path, const struct account *owner, struct error *err);

uint64_t path_modified_ns(const struct stat *status);
/* Appends the fields of an ENTRY frame, or nothing if it fails. */
int path_describe(struct buf *out, const char *path, const struct accounts *accounts,
		  struct error *err);
/* Likewise, a whole ENTRY frame. */
int path_add_entry(struct buf *out, const char *path, const struct accounts *accounts,
		   struct error *err);
/* The same, for a single entry: it loads the accounts itself. */
int path_add_only_entry(struct buf *out, const char *path, struct error *err);

/* Appends the names of the extended attributes of `path` itself, each with its NUL. */
void path_list_attributes(const char *path, struct buf *names);
