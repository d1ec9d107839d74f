/*
 * tunnel.h - a client's connection joined, byte for byte, to a TCP port of a guest.
 */
#pragma once

#include "request.h"

/* GET /redoubt/v1/sandboxes/:id/ports/:port, with a member's API key and "Upgrade: tcp". */
int tunnel_open(struct request *req, struct error *err);

/*
 * Connects to `req->port`. Once `req->call` is that connection, `then` becomes the step. What is
 * added to the call before that is the first to reach the port.
 */
int tunnel_dial(struct request *req, step_fn *then, struct error *err);
/* Answers 101, with the headers that the reply has, and relays both ways until both have ended. */
int tunnel_begin(struct request *req);
