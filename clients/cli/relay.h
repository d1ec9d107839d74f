/*
 * relay.h - copies bytes both ways between two connections.
 */
#pragma once

#include "connection.h"

/*
 * Runs until both sides have finished, passing each half-close on. `early` was read from `far`
 * already, and is consumed. A side that does not read holds up only what is bound for it.
 */
int relay_run(struct connection *near, struct connection *far, struct buf *early,
	      struct error *err);
