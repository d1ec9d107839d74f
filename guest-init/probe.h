/*
 * probe.h - what a build would ask of ss, pgrep and kill, which an image may lack. Each gives a
 * call_step.
 */
#pragma once

#include "call.h"

int probe_find_port(struct call *call, struct frame *request, struct error *err);
int probe_find_process(struct call *call, struct frame *request, struct error *err);
int probe_sweep(struct call *call, struct frame *request, struct error *err);
