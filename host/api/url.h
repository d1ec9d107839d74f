/*
 * url.h - paths and queries. Both are split before they are decoded, so %2F and %26 are data.
 */
#pragma once

#include "lib/error.h"
#include "pairs.h"

#define URL_PARAMS_MAX 2

/* Parts of a path, still encoded. */
struct url_params {
	struct {
		const char *at;
		size_t len;
	} part[URL_PARAMS_MAX];
};

/*
 * Matches the path of `target`. In `pattern`, a segment that begins with ':' takes any one segment,
 * and a final '*' takes the rest, which may be nothing.
 */
bool url_match(const char *pattern, const char *target, struct url_params *params);

/* Gives a new string, or NULL for a bad escape or a NUL. In a query, '+' is a space. */
char *url_decode(const char *text, size_t len, bool is_query, struct error *err);

/* Appends `text`, with an escape for each byte that could mean anything in a URL. */
void url_encode(struct buf *out, const char *text);

/* Adds the decoded parameters of "a=1&b=2". */
int url_parse_query(const char *query, struct pairs *out, struct error *err);
