/*
 * choice.h - which image of an archive is to be imported, and the members that make it up.
 */
#pragma once

#include "members.h"

struct choice {
	const struct member *config;
	const struct member *layers[IMPORTER_LAYERS_MAX]; /* lowest first */
};

/*
 * `wanted` is NULL, or a name that picks one of several images. Fills all of `result` but `files`,
 * and its names only if none is wanted.
 */
int choice_make(const struct members *members, const char *wanted, struct choice *choice,
		struct importer_result *result, struct error *err);
