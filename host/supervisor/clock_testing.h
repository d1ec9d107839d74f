/*
 * clock_testing.h - clocks that a test moves. Include it before the file that is tested.
 */
#pragma once

#include "lib/base.h"
#include "lib/clock.h"

static uint64_t uptime_ms = 1, boot_date_ms UNUSED = 1800000000000;

#define clock_mono_ms() uptime_ms
#define clock_wall_ms() (boot_date_ms + uptime_ms)
