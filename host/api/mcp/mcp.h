/*
 * mcp.h - the Model Context Protocol, over its Streamable HTTP transport. See docs/mcp.md.
 */
#pragma once

#include "request.h"

/* Before the key is checked: refuses another site's page. */
int mcp_screen(struct request *req, struct error *err);

/* POST /mcp, once `req->role` is known. */
step_fn mcp_serve;
