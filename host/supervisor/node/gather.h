/*
 * gather.h - calls that every node is asked. For the event loop's thread.
 */
#pragma once

#include "call.h"

/*
 * Takes one of these, and may refuse it as ration.h says.
 *
 * - OP_SANDBOX_LIST or OP_BUILD_LIST. It fails if a node that may have some of the list does not
 *   answer: one that left them out would pass for complete.
 * - OP_SANDBOX_EVENTS. From each node where it has been, with one more if a node does not answer.
 *   If none knows of it, the call is dispatched again, with is_gathered.
 * - OP_SANDBOX_OPEN_SIGNED, with no id. It is dispatched again with the id that a node has found.
 */
void gather_start(struct call *call);
