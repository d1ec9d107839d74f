/*
 * quota.h - holding a team to its quota over all nodes. For the event loop's thread.
 *
 * What it uses on other nodes is seconds old, and may have ended since. So a call that this would
 * refuse first waits for figures that are newer than itself: a kill always makes room for the
 * create that follows it.
 */
#pragma once

#include "call.h"

#define QUOTA_WAITING_MAX 256

/*
 * Gives 0 if there is room for one more of this size, and 1 if it has taken the call, to dispatch
 * it again. After a failure no other node should be asked, as its figures might only be older.
 */
int quota_admit(struct call *call, const char *team, const struct control_template *size,
		struct error *err);
/* Fails if it has a volume or a stored sandbox anywhere: a lost node reports neither. */
int quota_check_unused(const struct control_team *team, struct error *err);
