/*
 * sandbox_route.h - the way in for everything that goes to a guest: envd's calls and guest ports.
 * These requests carry a sandbox's own tokens, never an API key.
 */
#pragma once

#include "request.h"

/*
 * Whether this is such a request, by its Host, its routing headers or its path. It needs only the
 * head. Ask before parsing the query: a guest's own service may take any.
 */
bool sandbox_route_claims(const struct request *req);
/* Takes over a request that was claimed: its query, dialect, deadline, tokens and body. */
int sandbox_route(struct request *req, struct error *err);
