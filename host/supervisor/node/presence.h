/*
 * presence.h - this node's own entries: enrolling, its lease, and what it says of itself.
 * For the event loop's thread.
 */
#pragma once

#include "lib/error.h"

/* `has_shared` says that nothing from before it joined is only here. */
void presence_tick(bool has_shared);
/* Fails, with the cause, until it has enrolled. */
int presence_check(struct error *err);
