/*
 * configuration.h - an image's configuration: its platform, its layers' digests, and how it is run.
 */
#pragma once

#include <jansson.h>

#include "lib/buf.h"
#include "lib/error.h"

/* Checks it, and adds to `out` what image_control.h calls its `config`. */
int configuration_read(json_t *configuration, size_t layers, struct buf *out, struct error *err);
/* Of one that was checked: the digest of a layer once it is decompressed. */
const char *configuration_diff_id(const json_t *configuration, size_t layer);
