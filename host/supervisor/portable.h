/*
 * portable.h - what of a snapshot's settings may leave an appliance, or enter one.
 * Both directions use the same rules, so a file that was made by other means gains nothing.
 */
#pragma once

#include "lib/policy.h"

/* Copies an encoded list of variables, less those that would be granted a secret. */
int portable_env(struct reader env, struct buf *out, struct error *err);

/*
 * Encodes only what narrows: the rules and the limits. A request that sent its traffic to a proxy
 * becomes one that allows none.
 */
void portable_network(const struct policy *request, struct buf *out);
