/*
 * range.c - spans of a file.
 * Trusts: no header, and no size.
 */
#include "range.h"

#include <string.h>

#include "text.h"

bool range_parse(const char *header, struct range *range)
{
	const char *span = text_after(header, "bytes=");
	const char *dash = span ? strchr(span, '-') : NULL;
	uint64_t first, last = 0;

	if (!dash || (dash[1] && !text_to_number(dash + 1, strlen(dash + 1), INT64_MAX, &last)))
		return false;
	if (dash == span) {
		*range = (struct range){ -(int64_t)last, last };
		return dash[1] != '\0';
	}
	if (!text_to_number(span, (size_t)(dash - span), INT64_MAX, &first) ||
	    (dash[1] && last < first))
		return false;
	*range = (struct range){ (int64_t)first, dash[1] ? last - first + 1 : UINT64_MAX };
	return true;
}

struct range range_within(struct range range, uint64_t size)
{
	uint64_t first;

	size = MIN(size, INT64_MAX);
	if (range.offset < 0)
		first = size - MIN(size, (uint64_t)-range.offset);
	else
		first = MIN(size, (uint64_t)range.offset);
	return (struct range){ (int64_t)first, MIN(range.length, size - first) };
}
