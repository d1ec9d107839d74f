/*
 * machine.h - what all of steward's tasks share.
 */
#pragma once

#include "layout.h"

/* Held until the descriptor is closed. Unless `waits`, it is ERR_CONFLICT if another has it. */
int machine_lock(bool waits, struct error *err);
/* Has steward end with the supervisor that started it: its successor would not know of us. */
int machine_follow_supervisor(struct error *err);
/* For a task that only an installed system can do, and only when it is not on trial. */
int machine_open_settled(struct layout *layout, int *esp, struct error *err);
int machine_set_clock(uint64_t unix_s, struct error *err);
/* Has init shut down in order, and waits for that. */
_Noreturn void machine_restart(void);
