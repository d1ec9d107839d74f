#include "x86_64/cpuid.h"

#include <asm/kvm_para.h>

#include "lib/test.h"

#define BIT(n) (1U << (n))
#define LEAF(leaf, sub, a, b, c, d) \
	{ .function = (leaf), .index = (sub), .eax = (a), .ebx = (b), .ecx = (c), .edx = (d) }

/* In the shape that KVM reports for a Xeon with AVX-512, AMX, VMX and counters. */
static const struct kvm_cpuid_entry2 intel[] = {
	LEAF(0, 0, 0x1f, 0x756e6547, 0x6c65746e, 0x49656e69),
	LEAF(1, 0, 0x806f8, 0x2a800800, 0x76fab22f, 0x0fabfbff),
	LEAF(4, 0, 0xfc004121, 0x02c0003f, 0x3f, 0),
	LEAF(4, 1, 0xfc004122, 0x01c0003f, 0x3f, 0),
	LEAF(4, 2, 0xfc004143, 0x03c0003f, 0x7ff, 0),
	LEAF(4, 3, 0xfc1fc163, 0x0380003f, 0x1bfff, 4),
	LEAF(4, 4, 0, 0, 0, 0),
	LEAF(6, 0, 0x77, 0, 0, 0),
	LEAF(7, 0, 2, 0xf3bf07af, 0x5b415f6e, 0xafc94410),
	LEAF(7, 1, 0x1c30, 0, 0, 0),
	LEAF(0xa, 0, 0x08300802, 0, 0, 0x8603),
	LEAF(0xb, 0, 0, 0, 0, 0x2a),
	LEAF(0xd, 0, 0x2e7, 0xa88, 0xa88, 0),
	LEAF(0xd, 1, 0x1f, 0x988, 0, 0),
	LEAF(0xd, 2, 0x100, 0x240, 0, 0),
	LEAF(0xd, 5, 0x40, 0x440, 0, 0),
	LEAF(0xd, 6, 0x200, 0x480, 0, 0),
	LEAF(0xd, 7, 0x400, 0x680, 0, 0),
	LEAF(0xd, 9, 8, 0xa80, 0, 0),
	LEAF(0x12, 0, 3, 1, 0, 0x381f),
	LEAF(0x14, 0, 1, 0x5f, 7, 0),
	LEAF(0x1f, 0, 0, 0, 0, 0x2a),
	LEAF(KVM_CPUID_FEATURES, 0, 0x01007efb, 0, 0, 0),
	LEAF(0x80000001, 0, 0, 0, 0x121, 0x2c100800),
	LEAF(0x80000008, 0, 0x3934, 0x0100d200, 0, 0),
};

/* And for an EPYC with SVM. */
static const struct kvm_cpuid_entry2 amd[] = {
	LEAF(0, 0, 0x10, 0x68747541, 0x444d4163, 0x69746e65),
	LEAF(1, 0, 0xa00f11, 0x11400800, 0x76fa3203, 0x078bfbff),
	LEAF(0xd, 0, 0x207, 0x988, 0x988, 0),
	LEAF(0xd, 2, 0x100, 0x240, 0, 0),
	LEAF(0xd, 9, 8, 0x980, 0, 0),
	LEAF(0x80000001, 0, 0xa00f11, 0, 0x20c013f7, 0x2fd3fbff),
	LEAF(0x80000008, 0, 0x3030, 0x1302d205, 0x707f, 0),
	LEAF(0x8000000a, 0, 1, 8, 0, 0x1001946b),
	LEAF(0x8000001d, 0, 0x4121, 0x01c0003f, 0x3f, 0),
	LEAF(0x8000001d, 1, 0x3c163, 0x03c0003f, 0x7fff, 1),
	LEAF(0x8000001e, 0, 0x11, 0x108, 1, 0),
	LEAF(0x8000001f, 0, 0xa, 0x33, 0, 0),
};

static struct cpuid host, guest;

#define LOAD(cpuid, table) load(cpuid, table, ARRAY_LEN(table))
static void load(struct cpuid *cpuid, const struct kvm_cpuid_entry2 *table, uint32_t count)
{
	cpuid->count = count;
	memcpy(cpuid->entries, table, count * sizeof(*table));
	for (struct kvm_cpuid_entry2 *e = cpuid->entries; e < cpuid->entries + count; e++)
		if (e->function == 4 || e->function == 7 || e->function == 0xd)
			e->flags = KVM_CPUID_FLAG_SIGNIFCANT_INDEX;
	cpuid_filter(cpuid);
}

static struct kvm_cpuid_entry2 *leaf(struct cpuid *cpuid, uint32_t number, uint32_t index)
{
	const struct kvm_cpuid_entry2 *found = cpuid_find(cpuid, number, index);

	assert_int_equal(found->function, number);
	return &cpuid->entries[found - cpuid->entries];
}

static void intel_guests_get_no_vmx_counters_sgx_trace_or_amx(UNUSED void **state)
{
	LOAD(&guest, intel);
	assert_int_equal(leaf(&guest, 1, 0)->ecx, 0xf7fa3203);
	assert_int_equal(leaf(&guest, 1, 0)->edx, 0x0f8bfbff);
	assert_int_equal(leaf(&guest, 6, 0)->eax, BIT(2));
	assert_int_equal(leaf(&guest, 7, 0)->ebx, 0xf1bf07ab);
	assert_int_equal(leaf(&guest, 7, 0)->ecx, 0x1b415f4e);
	assert_int_equal(leaf(&guest, 7, 0)->edx, 0xac814410); /* speculation controls stay */
	assert_int_equal(leaf(&guest, 7, 1)->eax, 0x1c30);
	assert_int_equal(cpuid_find(&guest, 0xa, 0)->eax, 0);
	assert_int_equal(cpuid_find(&guest, 0x12, 0)->eax, 0);
	assert_int_equal(cpuid_find(&guest, 0x14, 0)->eax, 0);
	assert_int_equal(cpuid_find(&guest, 0x1f, 0)->edx, 0);
}

static void amd_guests_get_no_svm_or_memory_encryption(UNUSED void **state)
{
	LOAD(&guest, amd);
	assert_int_equal(leaf(&guest, 0x80000001, 0)->ecx, 0x004003f3);
	assert_int_equal(cpuid_find(&guest, 0x8000000a, 0)->edx, 0);
	assert_int_equal(cpuid_find(&guest, 0x8000001f, 0)->eax, 0);
}

static void guests_get_kvmclock_but_no_asynchronous_page_faults(UNUSED void **state)
{
	uint32_t features;

	LOAD(&guest, intel);
	features = leaf(&guest, KVM_CPUID_FEATURES, 0)->eax;
	assert_true(features & BIT(KVM_FEATURE_CLOCKSOURCE2));
	assert_true(features & BIT(KVM_FEATURE_CLOCKSOURCE_STABLE_BIT));
	assert_false(features & (BIT(KVM_FEATURE_ASYNC_PF) | BIT(KVM_FEATURE_ASYNC_PF_INT)));
}

static void an_intel_guest_sees_its_own_cores_and_not_the_hosts(UNUSED void **state)
{
	LOAD(&guest, intel);
	cpuid_set_topology(&guest, 0, 32);
	cpuid_set_topology(&guest, 2, 3);
	assert_int_equal(leaf(&guest, 1, 0)->ebx, 0x02040800);
	assert_true(leaf(&guest, 1, 0)->edx & BIT(28));
	assert_int_equal(leaf(&guest, 4, 0)->eax, 0x0c000121);
	assert_int_equal(leaf(&guest, 4, 3)->eax, 0x0c00c163);
	assert_int_equal(leaf(&guest, 4, 4)->eax, 0); /* or the list of caches would not end */
	assert_int_equal(leaf(&guest, 0xb, 0)->ebx, 1);
	assert_int_equal(leaf(&guest, 0xb, 0)->ecx, 0x100);
	assert_int_equal(leaf(&guest, 0xb, 1)->eax, 2);
	assert_int_equal(leaf(&guest, 0xb, 1)->ebx, 3);
	assert_int_equal(leaf(&guest, 0xb, 1)->ecx, 0x201);
	assert_int_equal(leaf(&guest, 0xb, 1)->edx, 2);
	assert_int_equal(leaf(&guest, 0x80000008, 0)->ecx, 0);
	cpuid_set_topology(&guest, 0, 1);
	assert_int_equal(leaf(&guest, 1, 0)->ebx, 0x00010800);
	assert_false(leaf(&guest, 1, 0)->edx & BIT(28));
}

static void an_amd_guest_sees_its_own_cores_and_not_the_hosts(UNUSED void **state)
{
	LOAD(&guest, amd);
	cpuid_set_topology(&guest, 1, 2);
	assert_int_equal(leaf(&guest, 0x80000008, 0)->ecx, 0x1001);
	assert_int_equal(leaf(&guest, 0x8000001d, 0)->eax, 0x121);
	assert_int_equal(leaf(&guest, 0x8000001d, 1)->eax, 0x4163);
	assert_int_equal(leaf(&guest, 0x8000001e, 0)->eax, 1);
	assert_int_equal(leaf(&guest, 0x8000001e, 0)->ebx, 1);
}

static void a_guest_moves_to_a_processor_with_more_but_not_with_less(UNUSED void **state)
{
	LOAD(&host, intel);
	LOAD(&guest, intel);
	cpuid_set_topology(&guest, 3, 4);
	leaf(&guest, 1, 0)->ecx |= BIT(27); /* the guest turned XSAVE on */
	leaf(&host, 1, 0)->eax++; /* another stepping */
	leaf(&host, 7, 1)->eax |= BIT(0);
	assert_ok(cpuid_check(&guest, &host, &err));
	leaf(&host, 7, 0)->ebx &= ~BIT(16);
	assert_fails(cpuid_check(&guest, &host, &err), ERR_INCOMPATIBLE, "leaf 0x7.0, EBX bit 16");
}

static void another_vendor_width_or_xsave_layout_is_refused(UNUSED void **state)
{
	LOAD(&guest, intel);
	LOAD(&host, amd);
	assert_fails(cpuid_check(&guest, &host, &err), ERR_INCOMPATIBLE, "another vendor");
	LOAD(&host, intel);
	leaf(&host, 0x80000008, 0)->eax = 0x392e;
	assert_fails(cpuid_check(&guest, &host, &err), ERR_INCOMPATIBLE, "46 address bits, not 52");
	LOAD(&host, intel);
	leaf(&host, 0xd, 9)->ebx = 0x980;
	assert_fails(cpuid_check(&guest, &host, &err), ERR_INCOMPATIBLE, "XSAVE component 9");
}

static void a_saved_table_cannot_slip_a_feature_past_the_comparison(UNUSED void **state)
{
	static const struct kvm_cpuid_entry2 strays[] = {
		LEAF(1, 9, 0, 0, BIT(5), 0), /* VMX, in an entry that KVM would take for 1.0 */
		LEAF(7, 9, 0, BIT(2), 0, 0), /* SGX, likewise */
		LEAF(0xa, 0, 0x08300802, 0, 0, 0), /* counters */
		LEAF(0x40000101, 0, UINT32_MAX, 0, 0, 0), /* KVM's features, at another base */
	};

	LOAD(&host, intel);
	for (size_t i = 0; i < ARRAY_LEN(strays); i++) {
		LOAD(&guest, intel);
		guest.entries[guest.count++] = strays[i];
		assert_fails(cpuid_check(&guest, &host, &err), ERR_INVALID, "no guest is given");
	}
}

static void the_xsave_buffer_is_as_large_as_kvm_asks(UNUSED void **state)
{
	assert_int_equal(cpuid_xsave_len(-1), 4096);
	assert_int_equal(cpuid_xsave_len(0), 4096);
	assert_int_equal(cpuid_xsave_len(11008), 11008);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(intel_guests_get_no_vmx_counters_sgx_trace_or_amx),
		cmocka_unit_test(amd_guests_get_no_svm_or_memory_encryption),
		cmocka_unit_test(guests_get_kvmclock_but_no_asynchronous_page_faults),
		cmocka_unit_test(an_intel_guest_sees_its_own_cores_and_not_the_hosts),
		cmocka_unit_test(an_amd_guest_sees_its_own_cores_and_not_the_hosts),
		cmocka_unit_test(a_guest_moves_to_a_processor_with_more_but_not_with_less),
		cmocka_unit_test(another_vendor_width_or_xsave_layout_is_refused),
		cmocka_unit_test(a_saved_table_cannot_slip_a_feature_past_the_comparison),
		cmocka_unit_test(the_xsave_buffer_is_as_large_as_kvm_asks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
