/*
 * listing.h - the order and the filters of a list of sandboxes, which a cluster's lists share.
 */
#pragma once

#include "sandbox.h"

/* Of two cursors, for qsort(). */
int listing_compare(const void *left, const void *right);
/* Whether it is past the list's cursor and passes its filters, whatever its team and state. */
bool listing_has(const struct control_list *list, struct text_list metadata,
		 const struct sandbox *sandbox);
struct control_reply listing_item(const struct sandbox *sandbox);
