/*
 * worker.h - one thread's share of the server: its own loop, supervisor connection and clients.
 */
#pragma once

#include "lib/base.h"

/* Serves the descriptors that api inherits. Clients wait until the supervisor has been heard. */
_Noreturn void worker_run(bool serves_plain_http);
