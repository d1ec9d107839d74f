/*
 * gates.h - the sockets through which api opens streams to the guest's call port, and to no other.
 */
#pragma once

#include "virtio/device.h"

/* Takes over `fd`. A gate lasts until its last holder closes it, or many newer ones have come. */
int gates_add(struct device *vsock, int fd, struct error *err);
/* Streams that are open, or were on their way, go on. */
void gates_close_all(void);
