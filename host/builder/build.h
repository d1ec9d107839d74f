/*
 * build.h - one build, from its request to its last message.
 */
#pragma once

#include <jansson.h>

/* It ends with BUILDER_FINISH or BUILDER_FAIL. */
void build_run(const json_t *request);
