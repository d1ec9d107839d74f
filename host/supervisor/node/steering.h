/*
 * steering.h - what only the leader does. For the event loop's thread.
 *
 * Two nodes may both believe that they lead. That is harmless: each commit names the revisions that
 * it was decided on, and the lease of the node that makes it.
 */
#pragma once

#include <stdbool.h>

void steering_tick(bool is_leading);
