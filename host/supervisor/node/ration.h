/*
 * ration.h - places for api's calls that wait for another node or for etcd. For the event loop's
 * thread.
 *
 * All teams share api's connections, and the one to each other node, which also carries reports.
 * None is read while CONTROL_PENDING_MAX calls are open on it. So a node or an etcd that hangs must
 * not collect that many, and no one caller may take all the places that there are.
 */
#pragma once

#include "call.h"

#define RATION_KEYED 1536
#define RATION_KEYLESS 512
#define RATION_NOTES 512 /* for each node */

/*
 * Gives whether the call may wait, and then it keeps its place until it is answered. If not, it has
 * been refused. `caller` may be NULL, or empty, if that is not known. Another node's call has its
 * place there.
 */
bool ration_admit(struct call *call, const struct control_key *caller);
/*
 * What a note for the audit log tells of has been done, so it is never refused, and api bounds how
 * many there are. If this gives false, it has taken the note, to dispatch it in its turn.
 */
bool ration_admit_note(struct call *call, const char *node);
