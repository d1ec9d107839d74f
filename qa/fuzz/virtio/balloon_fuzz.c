/*
 * balloon_fuzz.c - virtio-balloon, with the steps and checks of driver.h alone.
 */
#include "driver.h"

static struct device *open_balloon(UNUSED const struct memory *memory)
{
	return balloon_new();
}

const struct fuzzed_device fuzzed_device = { .open = open_balloon };
