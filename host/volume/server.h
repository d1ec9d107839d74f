/*
 * server.h - serves one volume to the streams that come through a gate.
 */
#pragma once

#include "lib/error.h"

/* Returns when the gate hangs up, or when there has been nothing to do for a while. */
int server_run(int gate, int store_fd, int log_fd, uint32_t size_mib, struct error *err);
