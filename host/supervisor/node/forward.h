/*
 * forward.h - what a call may have to wait for before it can be carried out: etcd, or another node.
 * For the event loop's thread. Each of these takes the call, and gives 1. ration.h bounds them.
 */
#pragma once

#include "call.h"
#include "node/fleet.h"

/* Only tells whether it has yet to wait for etcd, and etcd has been answering. */
bool forward_can_sync(const struct call *call);
/* Dispatches it again once the mirror is up to date. If that fails and `is_needed`, so does it. */
int forward_after_sync(struct call *call, bool is_needed);
/*
 * Has `node` carry it out, and passes on what that answers. With `settles`, the answer waits until
 * this node has the change, so that the caller's next request finds it.
 */
int forward_to(struct call *call, const struct node *node, bool settles);
/* Has the node that holds its sign-in vouch for that, and dispatches it again. */
int forward_for_sign_in(struct call *call, const struct node *node);

/* OP_PEER_VOUCH */
int forward_call_vouch(struct call *call, struct error *err);
/* For sign_in_authenticate(): who another node lately said that a sign-in's secret stands for. */
const struct control_key *forward_vouched(const char *secret);
