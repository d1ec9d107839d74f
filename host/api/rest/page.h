/*
 * page.h - one page of a list that is held whole, newest first.
 */
#pragma once

#include "request.h"

/*
 * Gives a new array, by the query's `limit` and `nextToken`, or NULL. Sets X-Next-Token if more
 * remain. Each item has a `createdAt`, and a unique text under `id` that is fit for a header.
 */
json_t *page_of(struct request *req, const json_t *items, const char *id, struct error *err);
