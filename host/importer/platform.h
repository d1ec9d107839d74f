/*
 * platform.h - whether a guest can run an image. A platform is a descriptor's, or a whole
 * configuration, which has the same keys. NULL claims nothing.
 */
#pragma once

#include <jansson.h>

#include "lib/error.h"

#define PLATFORM_RANK_LIMIT 3

/* 0 if it cannot; otherwise below the limit, and the higher the surer. */
int platform_rank(const json_t *platform);
int platform_check(const json_t *platform, struct error *err);
