/*
 * dial.h - joins a stream from the host to a TCP port in the guest.
 */
#pragma once

#include "call.h"

/* Gives a call_step. */
int dial_serve(struct call *call, struct frame *request, struct error *err);
