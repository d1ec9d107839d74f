/*
 * pause.h - stopping a guest, for a capture or for standby, and letting it go on.
 */
#pragma once

#include "machine.h"

/* `woke` is called when a guest leaves standby of itself. */
void pause_setup(struct machine *machine, void (*woke)(void));

/*
 * Sends the guest `frame`, if it is not empty; pauses it once it has answered, or after
 * `patience_ms`; then calls `paused`. From the start, nothing more that it says reaches a client:
 * so all that a client has seen was done before the guest got the frame.
 */
void pause_begin(const struct buf *frame, uint32_t patience_ms, void (*paused)(bool agreed));
/* Ends a pause, also one that has only begun. It does nothing to a guest in standby. */
void pause_end(void);
/* Turns a pause into standby, unless a call has come meanwhile, and gives whether it did. */
bool pause_into_standby(void);

bool pause_is_complete(void);
/* For how long there has been no call, and no packet for the guest. */
uint64_t pause_idle_ms(void);
/* Ends standby, if the guest is in it. */
void pause_wake(void);
