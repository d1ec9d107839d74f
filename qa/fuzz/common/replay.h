/*
 * replay.h - clocks and randomness that depend on the input alone, so that a run can be repeated.
 */
#pragma once

#include <stdint.h>

void replay_reset(void);
void replay_advance(uint64_t ms);
