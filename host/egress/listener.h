/*
 * listener.h - takes guests' connections and datagrams, and finds whose they are.
 */
#pragma once

#include "lib/error.h"

/* Takes both sockets, which are as lib/egress_protocol.h describes. */
int listener_open(int streams_fd, int datagrams_fd, struct error *err);
void listener_close(void);
