/*
 * duty.h - what a node does unasked. For the event loop's thread.
 */
#pragma once

#include "node/membership.h"

/* Once all that is stored has been loaded. On an appliance that is alone it starts nothing. */
int duty_setup(struct error *err);
/* Fails while the node is not in the cluster yet, or has been too long without etcd. */
int duty_check(struct error *err);
/* Runs `cluster` as `draft`, to try its settings. With NULL, all is as it was. */
int duty_try(const struct membership *draft, struct error *err);
