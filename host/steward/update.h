/*
 * update.h - from a bundle to a system that waits for its trial.
 */
#pragma once

#include "lib/error.h"

/* Each copies a bundle to STAGED_UPDATE_FILE, if it proves whole and signed. No slot is touched. */
int update_receive(int fd, struct error *err);
int update_find_on_media(struct error *err);

/* Writes that to the idle slot, for the next boot. The arguments go in the update's record. */
int update_apply(bool had_address, bool may_lose_memory, struct error *err);
