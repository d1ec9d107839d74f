/*
 * pageset.c - ranges of bits, a word at a time.
 * Runs in: vmm.
 */
#include "pageset.h"

#include <sys/mman.h>

#include "lib/log.h"

static size_t len_of(const struct pageset *set)
{
	return ROUND_UP(set->pages, PAGESET_WORD) / 8;
}

struct pageset pageset_new(size_t pages)
{
	struct pageset set = { .pages = pages };

	set.words = mmap(NULL, len_of(&set), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			 -1, 0);
	if (set.words == MAP_FAILED)
		log_fatal("out of memory");
	return set;
}

void pageset_free(struct pageset *set)
{
	if (set->words)
		munmap(set->words, len_of(set));
	set->words = NULL;
}

static void change(const struct pageset *set, size_t first, size_t count, bool member)
{
	while (count) {
		size_t shift = first % PAGESET_WORD, step = MIN(count, PAGESET_WORD - shift);
		uint64_t *word = &set->words[first / PAGESET_WORD];
		uint64_t bits = UINT64_MAX >> (PAGESET_WORD - step) << shift;
		uint64_t present = __atomic_load_n(word, __ATOMIC_RELAXED) & bits;

		if (member && present != bits)
			__atomic_fetch_or(word, bits, __ATOMIC_RELAXED);
		else if (!member && present)
			__atomic_fetch_and(word, ~bits, __ATOMIC_RELAXED);
		first += step;
		count -= step;
	}
}

void pageset_add(const struct pageset *set, size_t first, size_t count)
{
	change(set, first, count, true);
}

void pageset_remove(const struct pageset *set, size_t first, size_t count)
{
	change(set, first, count, false);
}

size_t pageset_find(const struct pageset *set, size_t from, size_t end, bool member)
{
	for (; from < end; from += PAGESET_WORD - from % PAGESET_WORD) {
		uint64_t word = set->words[from / PAGESET_WORD];
		uint64_t ahead = (member ? word : ~word) >> from % PAGESET_WORD;

		if (ahead)
			return MIN(from + (size_t)__builtin_ctzll(ahead), end);
	}
	return end;
}
