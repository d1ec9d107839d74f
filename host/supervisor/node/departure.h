/*
 * departure.h - becoming an appliance that is alone again. For the event loop's thread.
 *
 * It keeps the teams, keys, policies and secrets as they were, and what it has the files of.
 */
#pragma once

#include "lib/error.h"

/*
 * At the start, before anything is loaded. A node's backup is restored as an appliance that is
 * alone, since the node itself may still be running. No backup has CLUSTER_DIR, and that tells them
 * apart.
 */
int departure_setup(struct error *err);

/* The cluster goes on without it, and keeps the paused sandboxes that are in S3. */
void departure_be_removed(void);
/* The cluster has ended, and this node is its heir. For after departure_fetch(). */
void departure_inherit(void);
/* Brings here all that S3 has. It blocks. With `may_skip`, what cannot be had is left out. */
int departure_fetch(bool may_skip, struct error *err);

/* The last node to leave inherits. Gives whether this one has stopped being a node. */
bool departure_tick(void);
/* Fails with the cause while that is held up. */
int departure_check(struct error *err);
