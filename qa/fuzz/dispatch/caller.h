/*
 * caller.h - a connection of api's to the dispatcher. Each request must be answered once, and no
 * answer may come unasked.
 */
#pragma once

#include "lib/buf.h"
#include "lib/control_protocol.h"

#define CALLER_REQUESTS_MAX 256 /* on one connection: an input has no more steps */

/* Once. `hear` gets each item and answer, with the request that it is for. */
void caller_setup(void (*hear)(const struct control_request *asked,
			       const struct control_reply *reply, struct reader tail));
/* Hangs up, if it is connected, and forgets what was asked. */
void caller_connect(void);
/* It sets the serial and, unless `role` is ROLE_NONE, the key. `fd` may be -1. */
void caller_ask(struct control_request request, enum role role, const struct buf *tail, int fd);
/* Turns the loop until nothing more comes. */
void caller_listen(void);
/* Fails the run if any request has had no answer. */
void caller_hang_up(void);
