/*
 * pull.h - finds an image at the first source that has it, and streams it to the importer.
 */
#pragma once

#include "lib/registry_entry.h"

/* It also gives 0 if the importer stopped reading, since that knows why. */
int pull_run(const struct reference *reference, const struct registry_source *sources, size_t count,
	     struct error *err);
