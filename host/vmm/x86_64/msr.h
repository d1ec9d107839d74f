/*
 * msr.h - which model-specific registers are part of a vCPU's state, and moving them.
 */
#pragma once

#include "kvm.h"

#define MSRS_MAX 255 /* the most that KVM takes in one call */

#define MSR_TSC 0x10
#define MSR_ARCH_CAPABILITIES 0x10a
#define MSR_MISC_ENABLE 0x1a0
#define MSR_MTRR_DEFAULT_TYPE 0x2ff
#define MSR_TSC_DEADLINE 0x6e0

/* Laid out as struct kvm_msrs. */
struct msrs {
	uint32_t count, padding;
	struct kvm_msr_entry entries[MSRS_MAX];
};

/* Picks from KVM's own list, adds what it leaves out, and puts them in the order to restore. */
int msr_choose(const uint32_t *listed, size_t count, struct msrs *msrs, struct error *err);
/* As msr_choose(), asking KVM for its list. */
int msr_list(int kvm_fd, struct msrs *msrs, struct error *err);

/* Gives NULL if it is absent. */
struct kvm_msr_entry *msr_find(struct msrs *msrs, uint32_t index);

/* Reads those named in `msrs`, and drops any that this vCPU does not have. */
int msr_get(int vcpu_fd, struct msrs *msrs, struct error *err);
/* ERR_INCOMPATIBLE, naming the register, unless all are taken. */
int msr_set(int vcpu_fd, const struct msrs *msrs, struct error *err);

/* Makes values that were just read fit to be restored. */
void msr_prepare_saved(struct msrs *msrs);
/* ERR_INCOMPATIBLE if the guest was told of an immunity that this processor does not have. */
int msr_check_immunities(uint64_t saved, uint64_t host, struct error *err);
