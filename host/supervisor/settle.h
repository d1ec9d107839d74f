/*
 * settle.h - answering a call once the change that it made has reached everyone.
 */
#pragma once

#include "attachment.h"
#include "call.h"

/*
 * As call_done(), when the team's `egress` has caught up. With `trust`, it also gives the team's
 * guests the certificates to trust, and waits a little for them.
 */
void settle(struct call *call, const struct control_reply *reply, const struct buf *tail,
	    struct tenant *tenant, bool trust);
