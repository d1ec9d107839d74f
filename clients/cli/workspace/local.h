/*
 * local.h - the side of a workspace that is on this machine.
 */
#pragma once

#include "filter.h"
#include "store.h"

/* Lists all but what is below the directories left out, and reads the files that have changed. */
int local_scan(struct manifest *manifest, int root_fd, struct filter *filter, struct error *err);
/* Carries out a plan whose source is THERE, and notes each step in the store's journal. */
int local_apply(struct manifest *manifest, int root_fd, struct store *store, struct error *err);
