/*
 * processor.c - the words of CPUID that tell of instructions.
 * Runs in: supervisor.
 */
#include "node/processor.h"

#include <cpuid.h>

#include "lib/base.h"

enum { EAX, EBX, ECX, EDX };

static uint32_t word_of(uint32_t leaf, uint32_t index, int reg)
{
	unsigned words[4] = { 0 };

	__get_cpuid_count(leaf, index, &words[EAX], &words[EBX], &words[ECX], &words[EDX]);
	return words[reg];
}

struct processor processor_own(void)
{
	/* Their order is stored: add only at the end. */
	static const struct {
		uint32_t leaf, index;
		int reg;
	} words[] = {
		{ 1, 0, ECX },		{ 1, 0, EDX },		{ 7, 0, EBX },	 { 7, 0, ECX },
		{ 7, 0, EDX },		{ 7, 1, EAX },		{ 0xd, 0, EAX }, { 0xd, 1, EAX },
		{ 0x80000001, 0, ECX }, { 0x80000001, 0, EDX },
	};
	struct processor own = { word_of(0, 0, EBX), word_of(0x80000008, 0, EAX) & 0xff, { 0 } };

	for (size_t i = 0; i < ARRAY_LEN(words); i++)
		own.features[i] = word_of(words[i].leaf, words[i].index, words[i].reg);
	return own;
}
