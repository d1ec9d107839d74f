/*
 * pageset.h - a set of RAM's pages, a bit each, laid out as KVM's dirty log is.
 * It costs memory only where it has been written. Callers keep ranges within `pages`.
 */
#pragma once

#include "lib/base.h"

#define PAGESET_WORD 64UL

struct pageset {
	uint64_t *words;
	size_t pages;
};

struct pageset pageset_new(size_t pages);
void pageset_free(struct pageset *set);
#define AUTO_PAGESET __attribute__((cleanup(pageset_free)))

/* These two may run on several threads at once. */
void pageset_add(const struct pageset *set, size_t first, size_t count);
void pageset_remove(const struct pageset *set, size_t first, size_t count);

/* The first page from `from` on that is in the set, or is not; `end` if none is before that. */
size_t pageset_find(const struct pageset *set, size_t from, size_t end, bool member);
