/*
 * tap.h - a TAP for each slot. It is made once and never deleted. Until a sandbox is bound to it
 * (network.h), its program drops every frame. It has no address or route, so the host sends it
 * none.
 */
#pragma once

#include "lib/error.h"

int tap_setup(struct error *err);
/* Gives a descriptor for a vmm. It blocks, for long on a slot's first use. */
int tap_open(uint32_t slot, struct error *err);
/* Of a TAP that has been opened. */
int tap_index(uint32_t slot, struct error *err);
/* Gives the index of the interface that `egress` answers guests through. It blocks. */
int tap_make_proxy_link(struct error *err);
