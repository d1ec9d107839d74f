/*
 * footing.h - the built-in root images that shared machines stand on. For the event loop's thread.
 *
 * Nodes of one release all have them, so one goes to S3 only when some node lacks it, as in the
 * course of an update, or when it has been needed for as long as a sweep's period.
 */
#pragma once

#include "node/proposal.h"

/* For this node's record. */
void footing_list(char *images, size_t size);
void footing_tick(void);
/* For the leader: deletes the entries of those that nothing stands on. */
void footing_prune(struct proposal *proposal);
