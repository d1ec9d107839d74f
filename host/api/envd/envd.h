/*
 * envd.h - the service that the E2B SDKs expect on port 49983 of a sandbox. Here it runs outside
 * the guest, and each of its calls becomes one of docs/guest-protocol.md.
 */
#pragma once

#include "request.h"

/* Whether the path can only be envd's, whatever the headers say. */
bool envd_owns_path(const char *target);
int envd_route(struct request *req, struct error *err);
