/*
 * tap.h - a slot's network interface. It is made once and never deleted, since attaching a program
 * and deleting an interface each wait for RCU while they hold the lock on all of the network.
 */
#pragma once

#include "lib/error.h"

/* Loads and pins the eBPF program, or finds the one that an earlier supervisor pinned. */
int tap_setup(struct error *err);
/* Gives the slot's TAP, which is never up without its program. It blocks. */
int tap_open(uint32_t slot, struct error *err);
