/*
 * cluster.h - what the files of the cluster commands share.
 */
#pragma once

#include "command.h"

#define CLUSTER_ROUTE OWN_ROUTES "/cluster"
#define CLUSTER_POLL_MS 500

extern const struct flag opt_label, opt_no_wait;

/* NAME=VALUE texts, which may be NULL, as an object. */
json_t *cluster_labels(const json_t *pairs, struct error *err);
