/*
 * network.h - the agent's part in the rows about the network.
 */
#pragma once

#include "lib/error.h"

/* Gives a peer's guest its address and route, if it has a network card. */
int network_configure(struct error *err);
/* Serves for ever. A client sends "get BYTES" or "put BYTES" as a line; a put is answered "ok". */
int network_serve(struct error *err);
