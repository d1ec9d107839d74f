/*
 * vmm_policy.h - the system calls that a vmm may make. Any other kills it.
 */
#pragma once

#include "lib/buf.h"
#include "lib/error.h"

/* A vmm starts under `launch`, and adds `running` to that before its guest's first instruction. */
int vmm_policy_compile(struct buf *launch, struct buf *running, struct error *err);
