/*
 * merge.h - shortening a sandbox's chain, in the background, while it runs and is captured again.
 * A jailed vmm with no guest reads the layers. Checkpoints keep those that they were taken with.
 */
#pragma once

#include <sys/types.h>

#include "saved.h"

struct merge;

/* Picks the layers to merge, by their sizes: from the result up. `count` is at least 3. */
uint32_t merge_choose(const off_t *sizes, uint32_t count);

/*
 * For a job, before each capture. Puts a merge that has finished into the slot's chain, plans the
 * next if the chain is long, and makes room for one more layer. `output` is a path to use.
 */
int merge_tend(struct merge **merge, uint32_t slot, const struct builtin_template *machine,
	       struct path output, struct error *err);

/* Starts one that has been planned. For the event loop's thread. `merge` may be NULL. */
void merge_begin(struct merge *merge);
/* Gives up the result. */
void merge_drop(struct merge **merge);
