/*
 * guest.h - the small things that a build asks of its microVM, through `gate`.
 */
#pragma once

#include <sys/stat.h>

#include "lib/error.h"

/* The mode of what `path` leads to: 0 if there is nothing, -1 if the call failed. */
int guest_find(int gate, const char *path, struct error *err);
/* Makes it for `user`, with its parents, unless it is there. */
int guest_provide_directory(int gate, const char *user, const char *path, struct error *err);
/* Fails unless `user`, which may have a :group, is known. */
int guest_check_user(int gate, const char *user, struct error *err);
/* Adds an account for a plain name that has none, as E2B does. */
int guest_provide_user(int gate, const char *user, struct error *err);
/* Ends whatever a command has left running. */
int guest_sweep(int gate, struct error *err);
