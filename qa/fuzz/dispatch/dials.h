/*
 * dials.h - the connections that the supervisor makes for a fetcher. None is real: each is one end
 * of a socket pair. The run fails on a lookup of any host but those that the target allows, and on
 * a connection to any address that no lookup gave, or that is closed.
 */
#pragma once

#include "lib/base.h"

/* [*.]HOST[:PORT], until dials_reset(). */
void dials_allow(const char *pattern);

/* For puppets.c. */
void dials_note_lookup(const char *name);
void dials_note_addresses(const uint32_t *list, size_t count);
void dials_reset(void);
