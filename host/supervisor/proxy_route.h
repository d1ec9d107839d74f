/*
 * proxy_route.h - the way between guests and `egress`, through the host's own stack.
 */
#pragma once

#include "lib/error.h"

/* It blocks, and may be repeated. */
int proxy_route_setup(struct error *err);
/* Gives a team's listener: SOCK_STREAM or SOCK_DGRAM. Only the programs can send to it. */
int proxy_route_listen(uint32_t team_number, int type, struct error *err);
