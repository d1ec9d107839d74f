/*
 * wire.h - the target's end of a local socket. Nothing here waits, and an `fd` may be -1.
 */
#pragma once

#include "lib/buf.h"

/* Gives one end, and the other in `far_end`. */
int wire_open(int type, int *far_end);

/* What does not fit is dropped. */
void wire_send(int fd, const void *bytes, size_t len);

/* Appends all that has come. Gives false once the far end has closed. */
bool wire_receive(int fd, struct buf *in);

/* Consumes each whole frame of the guest protocol, and fails the run if `in` has anything else. */
void wire_check_frames(struct buf *in);
