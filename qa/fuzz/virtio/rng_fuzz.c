/*
 * rng_fuzz.c - virtio-rng, with the steps and checks of driver.h alone.
 */
#include "driver.h"

static struct device *open_rng(UNUSED const struct memory *memory)
{
	return rng_new();
}

const struct fuzzed_device fuzzed_device = { .open = open_rng };
