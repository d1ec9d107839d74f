/*
 * standby.h - stopping the vCPUs of an idle sandbox that asks for it. Its vmm wakes it again.
 */
#pragma once

#include "sandbox.h"

/* Sees to it that a running sandbox is looked at once it could have been idle for long enough. */
void standby_arm(struct sandbox *sandbox);
