/*
 * replay.h - clocks and randomness that depend on the input alone, so that a run can be repeated.
 */
#pragma once

#include <stdint.h>

void replay_reset(void);
/* For code that keeps a time from one input to the next: the clocks go on from where they were. */
void replay_go_on(void);
void replay_advance(uint64_t ms);
