/*
 * cluster_calls.h - an administrator's requests about the cluster, as in handlers.h.
 */
#pragma once

#include "call.h"

/* cluster_calls.c */
int cluster_call_get(struct call *call, struct error *err);
int cluster_call_invite(struct call *call, struct error *err);
int cluster_call_redeem(struct call *call, struct error *err);
int cluster_call_change_node(struct call *call, struct error *err);
int cluster_call_abandon(struct call *call, struct error *err);
/* Fails on an appliance that is alone. */
int cluster_require(struct error *err);

/* entering.c */
int cluster_call_enter(struct call *call, struct error *err);
int cluster_call_set(struct call *call, struct error *err);
