/*
 * enrol.h - ADD_USER: makes an account, with no help from the image's tools.
 */
#pragma once

#include "worker.h"

int enrol_serve(struct worker *worker, struct error *err);

/*
 * Adds `name` to the tables in the directory `etc`, with the first free id from 1000, a group of
 * its own and, for `user`, sudo. Fills in the ids of `account`. ERR_CONFLICT if it is there.
 */
int enrol_add(const char *etc, const char *name, const char *home, struct account *account,
	      struct error *err);
