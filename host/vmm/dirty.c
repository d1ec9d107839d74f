/*
 * dirty.c - KVM's dirty log, joined with our own.
 * Runs in: vmm. RAM's regions are KVM's slots of the same numbers.
 */
#include "dirty.h"

#include <string.h>
#include <sys/mman.h>

#include "kvm.h"

#define RAM_REGIONS (REGION_HIGH_RAM + 1)

int dirty_setup(struct memory *memory, int vm_fd, struct error *err)
{
	struct kvm_enable_cap cleared_by_us = {
		.cap = KVM_CAP_MANUAL_DIRTY_LOG_PROTECT2,
		.args = { KVM_DIRTY_LOG_MANUAL_PROTECT_ENABLE },
	};

	memory->vm_fd = vm_fd;
	return kvm_call(vm_fd, KVM_ENABLE_CAP, &cleared_by_us, err);
}

static size_t first_page(const struct memory *memory, uint32_t slot)
{
	return (size_t)(memory->regions[slot].at - memory->ram) / PAGE_LEN;
}

int dirty_collect(const struct memory *memory, const struct pageset *dirty, struct error *err)
{
	for (uint32_t slot = 0; slot < RAM_REGIONS && memory->regions[slot].len; slot++) {
		struct kvm_dirty_log log = {
			.slot = slot,
			.dirty_bitmap = dirty->words + first_page(memory, slot) / PAGESET_WORD,
		};

		if (kvm_call(memory->vm_fd, KVM_GET_DIRTY_LOG, &log, err) < 0)
			return -1;
	}
	for (size_t i = 0; i < dirty->pages / PAGESET_WORD; i++)
		dirty->words[i] |= memory->written.words[i];
	return 0;
}

/* Of the pages from `first` to `end`, which are multiples of 64, clears those in `set`. */
static int clear_log(const struct memory *memory, const struct pageset *set, size_t first,
		     size_t end, struct error *err)
{
	uint32_t slot = first * PAGE_LEN < LOW_RAM_MAX ? REGION_LOW_RAM : REGION_HIGH_RAM;
	struct kvm_clear_dirty_log log = {
		.slot = slot,
		.first_page = first - first_page(memory, slot),
		.num_pages = (uint32_t)(end - first),
		.dirty_bitmap = set->words + first / PAGESET_WORD,
	};

	return kvm_call(memory->vm_fd, KVM_CLEAR_DIRTY_LOG, &log, err);
}

int dirty_reset(const struct memory *memory, const struct pageset *saved, struct error *err)
{
	for (uint32_t slot = 0; slot < RAM_REGIONS && memory->regions[slot].len; slot++) {
		size_t first = first_page(memory, slot);

		if (clear_log(memory, saved, first, first + memory->regions[slot].len / PAGE_LEN,
			      err) < 0)
			return -1;
	}
	for (size_t i = 0; i < saved->pages / PAGESET_WORD; i++)
		if (memory->written.words[i])
			memory->written.words[i] &= ~saved->words[i];
	return 0;
}

void dirty_discard(const struct memory *memory, void *at, size_t len)
{
	size_t first = (size_t)((uint8_t *)at - memory->ram) / PAGE_LEN, count = len / PAGE_LEN;
	struct error ignored; /* the pages would only be saved for nothing */

	madvise(at, len, MADV_DONTNEED);
	pageset_add(&memory->written, first, count);
	if ((first | count) % PAGESET_WORD == 0)
		clear_log(memory, &memory->written, first, first + count, &ignored);
	pageset_remove(&memory->written, first, count);
}
