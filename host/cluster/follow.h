/*
 * follow.h - CLUSTER_FOLLOW: every change to the cluster's keys, in order.
 */
#pragma once

#include <stdint.h>

/* Sends news of all after `revision`, through any fault of etcd's, until `fd` is closed. */
void follow_run(int fd, uint64_t revision);
