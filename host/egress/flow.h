/*
 * flow.h - one TCP connection of a guest's, from its first bytes to its end.
 */
#pragma once

#include "team.h"

/* `address` and `port` are what the guest dialled. Takes `fd`, unless it fails. */
int flow_open(struct guest *guest, int fd, uint32_t address, uint16_t port, struct error *err);
