/*
 * pem.h - certificates and keys, from the user's files into a request.
 */
#pragma once

#include <jansson.h>

#include "lib/error.h"

/* Does nothing if `path` is NULL. */
int pem_add(json_t *request, const char *member, const char *path, struct error *err);
