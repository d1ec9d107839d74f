/*
 * registry.h - a login to a registry, for the commands that take one.
 */
#pragma once

#include "arguments.h"

extern const struct flag opt_registry_user;

/* If that option was given, sets `username`, and `password` from standard input. */
int registry_add_login(const struct arguments *args, json_t *request, struct error *err);
