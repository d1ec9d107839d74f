/*
 * replay.c - stands in for clock_gettime() and getrandom().
 */
#include "common/replay.h"

#include <time.h>

#include "common/target.h"

#define START_MS 1800000000000

static uint64_t now_ms, earlier_ms, random_state;

void replay_reset(void)
{
	earlier_ms = now_ms;
	now_ms = START_MS;
	random_state = 1;
}

void replay_go_on(void)
{
	now_ms = earlier_ms;
}

void replay_advance(uint64_t ms)
{
	now_ms += ms;
}

WRAP(int, clock_gettime, UNUSED clockid_t clock, struct timespec *now)
{
	*now = (struct timespec){ (time_t)(now_ms / 1000), (long)(now_ms % 1000) * 1000000 };
	return 0;
}

WRAP(ssize_t, getrandom, void *bytes, size_t len, UNUSED unsigned flags)
{
	for (size_t i = 0; i < len; i++) {
		random_state = random_state * 6364136223846793005 + 1442695040888963407;
		((uint8_t *)bytes)[i] = (uint8_t)(random_state >> 56);
	}
	return (ssize_t)len;
}
