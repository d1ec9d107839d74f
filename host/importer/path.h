/*
 * path.h - the names in a tar.
 */
#pragma once

#include <limits.h>

#include "lib/error.h"

/*
 * Gives "a/c" for "/a/./b/../c/", and "" for the root. It refuses a path that climbs out of the
 * root, or that Linux could not hold.
 */
int path_clean(const char *text, char clean[PATH_MAX], struct error *err);
/* The last name of a clean path. What comes before it is its directory. */
const char *path_last(const char *clean);
bool path_starts(const char *text, const char *prefix);
