/*
 * network.h - the guest's interfaces. Every guest has the same addresses: its TAP identifies it.
 */
#pragma once

#include "lib/error.h"

#define NETWORK_ADDRESS 0xa9fe0015U /* 169.254.0.21 */
#define NETWORK_GATEWAY 0xa9fe0016U
#define NETWORK_GATEWAY_TEXT "169.254.0.22"
#define NETWORK_MASK 0xfffffffcU

int network_configure(struct error *err);
