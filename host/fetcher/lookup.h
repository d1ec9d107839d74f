/*
 * lookup.h - asks the appliance's resolvers for a name's IPv4 addresses.
 */
#pragma once

#include "lib/fetcher_protocol.h"

#define LOOKUP_ROUND_MS 3000

/*
 * The POLICY_RESOLVERS_MAX descriptors from `first_fd` are each a connected datagram socket, or
 * closed. All are asked at once, and again after each `round_ms` of silence.
 */
void lookup_run(const char *name, int first_fd, int round_ms, struct fetcher_addresses *found);
