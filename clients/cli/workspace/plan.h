/*
 * plan.h - decides what to do with each path, by comparing both sides with their base.
 */
#pragma once

#include "filter.h"

/*
 * Sorts the manifest and sets each entry's action, for a copy from `source` to the other place.
 * At or below a path of `overwrites`, an array that may be NULL, the source wins a conflict.
 */
int plan_make(struct manifest *manifest, const struct filter *filter, enum place source,
	      const json_t *overwrites, struct error *err);
/* Adds the copies to `order`: first the removals, from the bottom up, and then the rest. */
void plan_order(const struct manifest *manifest, enum place source, struct queue *order);
/* Turns a planned copy into a conflict, when the target is found to have changed meanwhile. */
void plan_block(struct path_entry *entry);
