/*
 * import.h - one whole import.
 */
#pragma once

#include "lib/buf.h"
#include "lib/importer_protocol.h"

struct import {
	int input, blobs, content, image; /* as in importer_protocol.h */
	bool is_tree;
	const char *name; /* may be NULL */

	struct importer_result result;
	struct buf config;
};

int import_run(struct import *import, struct error *err);
