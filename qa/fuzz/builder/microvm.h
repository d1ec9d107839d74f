/*
 * microvm.h - a build's guest, which answers every call with the same bytes.
 *
 *   F  frame   add to that answer
 *   R  bytes   add any bytes
 *   L  bytes   add some that come only after the builder has read the others
 */
#pragma once

#include "lib/buf.h"

/* Does nothing for any other step. */
void microvm_step(uint8_t op, struct reader args);

const struct buf *microvm_answer(void);

/* Appends what the last call has sent. */
void microvm_take_request(struct buf *out);

void microvm_reset(void);
