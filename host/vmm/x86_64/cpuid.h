/*
 * cpuid.h - the processor that a guest sees. These work on tables alone, and never call KVM.
 */
#pragma once

#include "kvm.h"

#define CPUID_ENTRIES_MAX 256

/* Laid out as struct kvm_cpuid2. */
struct cpuid {
	uint32_t count, padding;
	struct kvm_cpuid_entry2 entries[CPUID_ENTRIES_MAX];
};

/* Gives an entry of zeros for a leaf that is absent. */
const struct kvm_cpuid_entry2 *cpuid_find(const struct cpuid *cpuid, uint32_t leaf, uint32_t index);

/* Takes from what KVM supports all that we hide: nested virtualization, counters, idle states. */
void cpuid_filter(struct cpuid *cpuid);
/* Makes the table that of one core in a single package. It can be called again for another. */
void cpuid_set_topology(struct cpuid *cpuid, uint32_t vcpu, uint32_t vcpus);

/* ERR_INCOMPATIBLE, naming the difference, unless a guest that saw `saved` can run on `host`. */
int cpuid_check(const struct cpuid *saved, const struct cpuid *host, struct error *err);

bool cpuid_has_xsave(const struct cpuid *cpuid);
/* How large a buffer the XSAVE calls need, from what KVM_CAP_XSAVE2 gave. */
size_t cpuid_xsave_len(int capability);
