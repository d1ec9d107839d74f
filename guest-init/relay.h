/*
 * relay.h - carries one mount's FUSE requests to the volume's server, on a thread of its own.
 *
 * The host connects to `listener`, and again whenever a stream has broken: after a restore, or when
 * the server has been replaced. The request that was under way is then sent again, so a program in
 * the guest sees only a delay.
 */
#pragma once

#include "lib/error.h"

struct relay;

/* Takes over both descriptors, which must not block. Gives NULL on failure. */
struct relay *relay_start(int fuse, int listener, struct error *err);
/* Whatever is still open through the mount then fails. */
void relay_stop(struct relay *relay);
