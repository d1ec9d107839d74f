/*
 * wire.h - a connection between two nodes: a trunk (channel.h) in TLS (trust.h). For the event
 * loop's thread.
 */
#pragma once

#include "lib/error.h"

/* Serves the listener. */
int wire_setup(struct error *err);
/* CLUSTER_DIAL. Takes over `fd`. */
void wire_dial(uint32_t address, int fd);
/* Cuts those to nodes that are no longer on the roll. */
void wire_review(void);
