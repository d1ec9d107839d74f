/*
 * msr.c - model-specific registers. The list comes from KVM, so it fits whatever processor this is.
 * Runs in: vmm.
 */
#include "x86_64/msr.h"

#include <string.h>

#define LISTED_MAX 1024

struct range {
	uint32_t first, last;
};

/* Of features that cpuid.c hides. KVM lists them regardless, and may refuse to take them back. */
static const struct range left_out[] = {
	{ 0x11, 0x12 }, /* the old names of kvmclock's; setting one marks the clock unstable */
	{ 0x9e, 0x9e }, /* system management mode */
	{ 0xc1, 0xe0 }, /* Intel's counters */
	{ 0x186, 0x197 }, /* their selectors */
	{ 0x309, 0x30f }, /* Intel's fixed counters */
	{ 0x345, 0x345 }, /* performance capabilities */
	{ 0x38d, 0x392 }, /* control of the counters */
	{ 0x3f1, 0x3f2 }, /* event sampling */
	{ 0x480, 0x492 }, /* VMX */
	{ 0x560, 0x58f }, /* processor trace */
	{ 0x600, 0x600 }, /* debug store */
	{ 0x40000000, 0x400001ff }, /* Hyper-V */
	{ 0x4b564d00, 0x4b564d00 }, /* the wall clock: a write is a request, and no state */
	{ 0x4b564d02, 0x4b564d02 }, /* asynchronous page faults */
	{ 0x4b564d05, 0x4b564d07 }, /* halt polling; asynchronous page faults */
	{ 0xc0000104, 0xc0000104 }, /* SVM's TSC ratio */
	{ 0xc0000300, 0xc0000303 }, /* control of AMD's counters */
	{ 0xc0010000, 0xc0010007 }, /* AMD's old counters */
	{ 0xc0010114, 0xc0010117 }, /* SVM */
	{ 0xc0010200, 0xc001020b }, /* AMD's counters */
};

/* KVM keeps the memory type range registers, but does not list them. */
static const struct range unlisted[] = {
	{ 0x200, 0x20f },
	{ 0x250, 0x250 },
	{ 0x258, 0x259 },
	{ 0x268, 0x26f },
	{ MSR_MTRR_DEFAULT_TYPE, MSR_MTRR_DEFAULT_TYPE },
};

static bool is_left_out(uint32_t index)
{
	for (size_t i = 0; i < ARRAY_LEN(left_out); i++)
		if (index >= left_out[i].first && index <= left_out[i].last)
			return true;
	return false;
}

struct kvm_msr_entry *msr_find(struct msrs *msrs, uint32_t index)
{
	for (uint32_t i = 0; i < msrs->count; i++)
		if (msrs->entries[i].index == index)
			return &msrs->entries[i];
	return NULL;
}

static bool add(struct msrs *msrs, uint32_t index)
{
	if (msr_find(msrs, index))
		return true;
	if (msrs->count == MSRS_MAX)
		return false;
	msrs->entries[msrs->count++] = (struct kvm_msr_entry){ .index = index };
	return true;
}

int msr_choose(const uint32_t *listed, size_t count, struct msrs *msrs, struct error *err)
{
	bool fits = true;

	msrs->count = 0;
	for (size_t i = 0; i < count; i++)
		if (!is_left_out(listed[i]) && listed[i] != MSR_TSC_DEADLINE)
			fits &= add(msrs, listed[i]);
	for (size_t i = 0; i < ARRAY_LEN(unlisted); i++)
		for (uint32_t index = unlisted[i].first; index <= unlisted[i].last; index++)
			fits &= add(msrs, index);
	fits &= add(msrs, MSR_TSC_DEADLINE); /* it is armed against the TSC, so it goes after */
	return fits ? 0 : fail(err, ERR_INTERNAL, "a vCPU has more than %d MSRs", MSRS_MAX);
}

int msr_list(int kvm_fd, struct msrs *msrs, struct error *err)
{
	AUTO_FREE struct kvm_msr_list *list = xcalloc(1 + LISTED_MAX, sizeof(uint32_t));

	list->nmsrs = LISTED_MAX;
	if (kvm_call(kvm_fd, KVM_GET_MSR_INDEX_LIST, list, err) < 0)
		return -1;
	return msr_choose(list->indices, list->nmsrs, msrs, err);
}

int msr_get(int vcpu_fd, struct msrs *msrs, struct error *err)
{
	for (;;) {
		int read = kvm_call(vcpu_fd, KVM_GET_MSRS, msrs, err);

		if (read < 0 || (uint32_t)read == msrs->count)
			return MIN(read, 0);
		msrs->count--; /* KVM stops at the first that it refuses */
		memmove(&msrs->entries[read], &msrs->entries[read + 1],
			(msrs->count - (uint32_t)read) * sizeof(msrs->entries[0]));
	}
}

int msr_set(int vcpu_fd, const struct msrs *msrs, struct error *err)
{
	int taken = kvm_call(vcpu_fd, KVM_SET_MSRS, msrs, err);

	if (taken >= 0 && (uint32_t)taken < msrs->count)
		return fail(err, ERR_INCOMPATIBLE, "this processor refuses %#llx in MSR %#x",
			    msrs->entries[taken].data, msrs->entries[taken].index);
	return MIN(taken, 0);
}

void msr_prepare_saved(struct msrs *msrs)
{
	struct kvm_msr_entry *deadline = msr_find(msrs, MSR_TSC_DEADLINE);
	const struct kvm_msr_entry *tsc = msr_find(msrs, MSR_TSC);

	/* A timer that fired as the vCPU stopped reads 0, and may be lost. An extra one is
	 * harmless. */
	if (deadline && tsc && deadline->data == 0)
		deadline->data = tsc->data;
}

int msr_check_immunities(uint64_t saved, uint64_t host, struct error *err)
{
	const uint64_t weaknesses =
		1ULL << 2 | 1ULL << 19; /* RSBA and RRSBA are set where it is bad */
	uint64_t lost = (saved & ~host & ~weaknesses) | (host & ~saved & weaknesses);

	if (lost)
		return fail(err, ERR_INCOMPATIBLE,
			    "this processor needs a defence that the saved guest does without "
			    "(ARCH_CAPABILITIES bit %d)",
			    __builtin_ctzll(lost));
	return 0;
}
