/*
 * processor.c - answers KVM's ioctls.
 */
#include "lib/test.h"

#include <errno.h>
#include <sys/syscall.h>

#include "common/target.h"
#include "processor.h"
#include "x86_64/cpuid.h"
#include "x86_64/msr.h"

#define TSC_KHZ 2000000
#define VMX (1U << 5)
#define SVM (1U << 2)
#define MSR_VMX_BASIC 0x480
#define INDEXED KVM_CPUID_FLAG_SIGNIFCANT_INDEX

static const struct kvm_cpuid_entry2 supported[] = {
	{ 0, .ebx = 0x756e6547 },
	{ 1, .ecx = 1U << 26 | VMX },
	{ 4, 0, INDEXED, .eax = 3 << 5 },
	{ 7, 0, INDEXED, .ebx = 1 },
	{ 0xd, 2, INDEXED, .eax = 256, .ebx = 576 },
	{ 0x80000001, .ecx = SVM },
	{ 0x80000008, .eax = 46 },
	{ .function = 0x8000001e },
};

static const uint32_t listed_msrs[] = { MSR_TSC, MSR_ARCH_CAPABILITIES, MSR_VMX_BASIC };

static unsigned calls_left; /* 0: none will fail */

void processor_refuse(unsigned nth)
{
	calls_left = nth;
}

static void check_cpuid(const struct cpuid *cpuid)
{
	assert_in_range(cpuid->count, 0, CPUID_ENTRIES_MAX);
	assert_false(cpuid_find(cpuid, 1, 0)->ecx & VMX);
	assert_false(cpuid_find(cpuid, 0x80000001, 0)->ecx & SVM);
}

static long answer_kvm(unsigned long request, void *arg)
{
	struct kvm_msr_list *list = arg;
	struct cpuid *cpuid = arg;
	struct msrs *msrs = arg;

	switch (request) {
	case KVM_GET_SUPPORTED_CPUID:
		cpuid->count = ARRAY_LEN(supported);
		memcpy(cpuid->entries, supported, sizeof(supported));
		return 0;
	case KVM_GET_MSR_INDEX_LIST:
		list->nmsrs = ARRAY_LEN(listed_msrs);
		memcpy(list->indices, listed_msrs, sizeof(listed_msrs));
		return 0;
	case KVM_SET_CPUID2:
		check_cpuid(cpuid);
		return 0;
	case KVM_SET_MSRS:
		assert_null(msr_find(msrs, MSR_VMX_BASIC));
		return msrs->count;
	case KVM_GET_MSRS:
		return msrs->count;
	case KVM_GET_TSC_KHZ:
		return TSC_KHZ;
	case KVM_GET_CLOCK:
		*(struct kvm_clock_data *)arg = (struct kvm_clock_data){ 0 };
		return 0;
	default:
		return 0;
	}
}

WRAP(long, syscall, long number, UNUSED long fd, unsigned long request, void *arg)
{
	const bool is_refused = calls_left == 1;

	assert_int_equal(number, SYS_ioctl);
	calls_left -= calls_left > 0;
	if (!is_refused)
		return answer_kvm(request, arg);
	errno = EINVAL;
	return -1;
}
