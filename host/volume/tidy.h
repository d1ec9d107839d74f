/*
 * tidy.h - what follows a change: the sync, clearing orphans away, and giving their space back.
 *
 * An orphan stays while any stream holds it open. If that stream just ends, its sandbox may only be
 * paused, so the orphan stays for a day more, whoever else closes it, or until its room is needed.
 */
#pragma once

#include "lib/base.h"

/* `is_held` tells whether any stream has a node open. */
void tidy_open(bool (*is_held)(uint64_t node));
void tidy_close(void);
/* Whether nothing is left that should be done soon. */
bool tidy_is_idle(void);

/*
 * Runs `work` as one transaction, and gives its errno or 0. If it is `bounded` by the volume's size
 * and does not fit, room is made and it runs again.
 */
int tidy_transact(void (*work)(void *context), void *context, bool bounded);

/* Within a transaction: a node has no name; has one after all; or has been closed. */
void tidy_add_orphan(uint64_t node);
void tidy_adopt(uint64_t node);
void tidy_release(uint64_t node);
/* Likewise: a mount's stream has ended with it open. */
void tidy_abandon(uint64_t node);
