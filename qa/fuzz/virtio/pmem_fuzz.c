/*
 * pmem_fuzz.c - virtio-pmem, with the steps and checks of driver.h alone.
 */
#include "driver.h"

static struct device *open_pmem(const struct memory *memory)
{
	return pmem_new(&memory->regions[REGION_IMAGE]);
}

const struct fuzzed_device fuzzed_device = { .open = open_pmem };
