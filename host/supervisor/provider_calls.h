/*
 * provider_calls.h - requests that read and change the provider's settings.
 */
#pragma once

#include "call.h"

int provider_call_label(struct call *call, struct error *err);
int provider_call_get(struct call *call, struct error *err);
int provider_call_change(struct call *call, struct error *err);
