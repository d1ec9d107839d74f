/*
 * gather.h - calls that every node is asked. For the event loop's thread.
 */
#pragma once

#include "call.h"

/*
 * Takes OP_SANDBOX_LIST, OP_BUILD_LIST, or OP_SANDBOX_OPEN_SIGNED with no id. A list fails if a
 * node that may have some of it does not answer: one that left them out would pass for complete.
 */
void gather_start(struct call *call);
