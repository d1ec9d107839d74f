/*
 * sandbox_access.h - checks a request's right to `req->sandbox`, and then runs `req->handler`.
 * A sandbox that is not running is a 502 in every dialect, as the SDKs expect.
 */
#pragma once

#include "request.h"

/* By the access token for envd's port, either for the interpreter's, else the traffic token. */
int sandbox_access_by_token(struct request *req, struct error *err);
/* By the signature in the query of /files. Finds the sandbox, if the request names none. */
int sandbox_access_by_signature(struct request *req, struct error *err);
/* Checks only that the sandbox is running. The handler may not call it. */
int sandbox_access_probe(struct request *req, struct error *err);
/* Has the request's first call ask for a gate with this token, if it finds none that is open. */
void sandbox_access_keep(struct request *req, uint16_t port, const char *token);
/* For a request that was let in by token: takes the checkpoint that is due before a command. */
int sandbox_access_checkpoint(struct request *req, const char *label, step_fn *then);

/* The on_failure that a handler starts with: says so if a call was lost because its sandbox ended.
 */
int sandbox_access_explain(struct request *req, struct error *err);
