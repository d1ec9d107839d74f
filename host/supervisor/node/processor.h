/*
 * processor.h - what saved memory needs of a processor, in a form that nodes can compare.
 * It only guides placement: the vmm that restores the memory has the last word.
 */
#pragma once

#include <stdint.h>

#define PROCESSOR_WORDS 14

/* A zeroed one stands for a machine with no saved memory, which runs anywhere. */
struct processor {
	uint32_t vendor, address_bits;
	uint32_t features[PROCESSOR_WORDS];
};

struct processor processor_own(void);
