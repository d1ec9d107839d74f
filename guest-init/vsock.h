/*
 * vsock.h - listening for the host.
 */
#pragma once

#include "lib/error.h"

/* Gives a socket that does not block. */
int vsock_listen(unsigned port, int backlog, struct error *err);
/* Gives a stream that does not block, or -1 with errno. One that is not the host's is EAGAIN. */
int vsock_accept(int listener);
