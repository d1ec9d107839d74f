/*
 * eviction.h - taking a running sandbox out of memory: by a pause, if its team has opted in and
 * that works, and otherwise by its end. For the event loop's thread.
 */
#pragma once

#include "sandbox.h"

void eviction_start(struct sandbox *sandbox, uint64_t private_mib);
/* Until the last one's memory is free. */
bool eviction_is_pending(void);
/* After each operation, since an eviction waits for the one in progress and for no other. */
void eviction_tidy(struct sandbox *sandbox);
