/*
 * provider_flow.h - the two requests with which a browser signs in by the provider. Neither has a
 * key.
 */
#pragma once

#include "call.h"

int provider_flow_begin(struct call *call, struct error *err);
int provider_flow_finish(struct call *call, struct error *err);
