/*
 * world.h - all that surrounds api: a supervisor that accepts every key, and a hostile guest.
 *
 *   A                 the guest takes the next call, and hangs up on the one before the last
 *   F  frame          it sends a frame on the newest call
 *   f  frame          or on the one before
 *   R  bytes          or any bytes
 *   B  bulk           or very many
 *   D  u16 type, bulk or a frame of very many
 *   X                 it hangs up
 *   V  u8 flags       the sandbox has gone (1), takes checkpoints (2); the supervisor restarts (4)
 */
#pragma once

#include "request.h"

void world_setup(void);
void world_begin(void);
void world_end(void);

/* Does nothing for a step that is not one of those above. */
void world_step(uint8_t op, struct reader args);

/* Lets all happen that can without the client. */
void world_settle(void);

/* Fails the run if a request holds more than its limits allow. */
void world_check_bounds(const struct request *req);
