/*
 * wire.h - a connection between two nodes: a trunk (channel.h) in TLS 1.3, where each end shows a
 * certificate from the cluster's own CA. For the event loop's thread.
 */
#pragma once

#include "lib/error.h"

/* Serves the listener. */
int wire_setup(struct error *err);
/* CLUSTER_DIAL. Takes over `fd`. */
void wire_dial(uint32_t address, int fd);
