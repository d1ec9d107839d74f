/*
 * git_paths.h - the paths within a directory from which git takes hooks or configuration.
 */
#pragma once

#include <jansson.h>

#include "lib/error.h"

/* The keys of both objects are paths from `directory`, through filter_fold(). */
struct git_paths {
	const char *directory;
	json_t *targets; /* what is read or run, and each link that leads to it */
	json_t *ways; /* the directories on the way, which must not become links */
};

/* Asks git, run in `repository`. It fails if that has a configuration and git gives no answer. */
int git_paths_add(struct git_paths *paths, const char *repository, struct error *err);
