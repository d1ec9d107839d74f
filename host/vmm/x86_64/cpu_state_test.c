#include "x86_64/cpu_state.h"

#include <errno.h>

#include "lib/test.h"

#define AMX_XSAVE_LEN 11008

/* As KVM lists them on Intel: with counters, trace, VMX and Hyper-V, and the deadline mid-way. */
static const uint32_t intel_list[] = {
	0x174,	    0x175,	0x176,	    0xc0000081, 0xc0000102, 0x10,	0x277,
	0xc0010117, 0x3a,	0xd90,	    0xc0000103, 0x48,	    0x122,	0x570,
	0x571,	    0xe1,	0x1c4,	    0x1c5,	0x309,	    0x38f,	0x3f1,
	0x600,	    0xc1,	0x186,	    0x12,	0x11,	    0x4b564d01, 0x4b564d00,
	0x40000000, 0x40000073, 0x4b564d02, 0x4b564d03, 0x4b564d04, 0x3b,	0x6e0,
	0x10a,	    0x345,	0x1a0,	    0x9e,	0x480,	    0x48d,	0x4b564d05,
	0x10,
};

/* Stands in for one vCPU: it keeps what is set, and gives it back. */
static struct {
	size_t xsave_len;
	uint8_t xsave[AMX_XSAVE_LEN];
	struct msrs msrs; /* those that it has */
	unsigned long set[16];
	size_t set_count;
} vcpu;
static struct cpu_model model;
static struct buf saved;

static long move_msrs(struct msrs *asked, bool set)
{
	for (uint32_t i = 0; i < asked->count; i++) {
		struct kvm_msr_entry *have = msr_find(&vcpu.msrs, asked->entries[i].index);

		if (!have)
			return i;
		*(set ? have : &asked->entries[i]) = *(set ? &asked->entries[i] : have);
	}
	return asked->count;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's name is reserved */
long syscall(long number, ...)
{
	unsigned long request;
	va_list args;
	void *arg;

	va_start(args, number);
	(void)va_arg(args, int);
	request = va_arg(args, unsigned long);
	arg = va_arg(args, void *);
	va_end(args);
	assert_int_equal(number, SYS_ioctl);
	if (_IOC_DIR(request) == _IOC_WRITE)
		vcpu.set[vcpu.set_count++ % ARRAY_LEN(vcpu.set)] = request;
	if (request == KVM_GET_MSRS || request == KVM_SET_MSRS)
		return move_msrs(arg, request == KVM_SET_MSRS);
	if (request == KVM_GET_XSAVE2)
		memcpy(arg, vcpu.xsave, vcpu.xsave_len);
	if (request == KVM_SET_XSAVE)
		memcpy(vcpu.xsave, arg, vcpu.xsave_len);
	errno = EINVAL;
	return (request == KVM_GET_XCRS || request == KVM_SET_XCRS) &&
			       !cpuid_has_xsave(&model.cpuid)
		       ? -1
		       : 0;
}

static void new_host(size_t xsave_len)
{
	memset(&vcpu, 0, sizeof(vcpu));
	model.cpuid =
		(struct cpuid){ .count = 1, .entries[0] = { .function = 1, .ecx = 1U << 26 } };
	model.xsave_len = vcpu.xsave_len = xsave_len;
	assert_ok(msr_choose(intel_list, ARRAY_LEN(intel_list), &model.msrs, &err));
	vcpu.msrs = model.msrs;
}

static void remove_msr(uint32_t index)
{
	*msr_find(&vcpu.msrs, index) = vcpu.msrs.entries[vcpu.msrs.count - 1];
	vcpu.msrs.count--;
}

static int restore(void)
{
	struct reader r = buf_reader(&saved);

	return cpu_state_restore(&model, 0, &r, &err);
}

static int set_up(UNUSED void **state)
{
	new_host(sizeof(struct kvm_xsave));
	return 0;
}

static int tear_down(UNUSED void **state)
{
	buf_free(&saved);
	return 0;
}

static void registers_of_hidden_features_are_left_out(UNUSED void **state)
{
	static const uint32_t kept[] = {
		0x10, 0x48, 0x10a, 0x122, 0x1c4, 0x277, 0x2ff, 0x4b564d01
	};
	static const uint32_t dropped[] = { 0x11, 0xc1, 0x345, 0x38f, 0x480, 0x570, 0x40000000 };

	for (size_t i = 0; i < ARRAY_LEN(kept); i++)
		assert_non_null(msr_find(&model.msrs, kept[i]));
	for (size_t i = 0; i < ARRAY_LEN(dropped); i++)
		assert_null(msr_find(&model.msrs, dropped[i]));
	assert_int_equal(model.msrs.entries[model.msrs.count - 1].index, MSR_TSC_DEADLINE);
}

static void more_registers_than_kvm_takes_is_an_error(UNUSED void **state)
{
	uint32_t listed[MSRS_MAX];

	for (uint32_t i = 0; i < MSRS_MAX; i++)
		listed[i] = 0x1000 + i;
	assert_fails(msr_choose(listed, MSRS_MAX, &model.msrs, &err), ERR_INTERNAL,
		     "more than 255");
}

static void state_goes_back_whole_and_in_the_order_that_kvm_needs(UNUSED void **state)
{
	static const unsigned long order[] = {
		KVM_SET_MP_STATE,  KVM_SET_REGS,  KVM_SET_SREGS, KVM_SET_XSAVE,	      KVM_SET_XCRS,
		KVM_SET_DEBUGREGS, KVM_SET_LAPIC, KVM_SET_MSRS,	 KVM_SET_VCPU_EVENTS,
	};

	new_host(AMX_XSAVE_LEN);
	vcpu.xsave[AMX_XSAVE_LEN - 1] = 0x5a;
	msr_find(&vcpu.msrs, MSR_TSC)->data = 123456789;
	remove_msr(0xd90); /* listed, but not this vCPU's */
	assert_ok(cpu_state_save(&model, 0, &saved, &err));
	new_host(AMX_XSAVE_LEN);
	remove_msr(0xd90);
	assert_ok(restore());
	assert_int_equal(vcpu.xsave[AMX_XSAVE_LEN - 1], 0x5a);
	assert_int_equal(msr_find(&vcpu.msrs, MSR_TSC)->data, 123456789);
	assert_int_equal(msr_find(&vcpu.msrs, MSR_TSC_DEADLINE)->data, 123456789);
	assert_int_equal(vcpu.set_count, ARRAY_LEN(order));
	assert_memory_equal(vcpu.set, order, sizeof(order));
}

static void xsave_state_may_grow_but_not_shrink(UNUSED void **state)
{
	memset(vcpu.xsave, 1, sizeof(vcpu.xsave));
	assert_ok(cpu_state_save(&model, 0, &saved, &err));
	new_host(AMX_XSAVE_LEN);
	assert_ok(restore());
	assert_int_equal(vcpu.xsave[4095], 1);
	assert_int_equal(vcpu.xsave[4096], 0);
	buf_free(&saved);
	assert_ok(cpu_state_save(&model, 0, &saved, &err));
	new_host(sizeof(struct kvm_xsave));
	assert_fails(restore(), ERR_INCOMPATIBLE, "XSAVE has 11008 bytes, where 4096 fit");
}

static void a_processor_without_xsave_is_never_asked_for_xcrs(UNUSED void **state)
{
	model.cpuid.entries[0].ecx = 0;
	assert_ok(cpu_state_save(&model, 0, &saved, &err));
	assert_ok(restore());
}

static void a_refused_register_is_named(UNUSED void **state)
{
	assert_ok(cpu_state_save(&model, 0, &saved, &err));
	remove_msr(0x122);
	assert_fails(restore(), ERR_INCOMPATIBLE, "MSR 0x122");
}

static void a_register_that_is_never_saved_is_never_restored(UNUSED void **state)
{
	const struct kvm_msr_entry vmx = { .index = 0x480 };

	model.msrs.entries[model.msrs.count++] = vmx;
	vcpu.msrs = model.msrs;
	assert_ok(cpu_state_save(&model, 0, &saved, &err));
	model.msrs.count--;
	assert_fails(restore(), ERR_INCOMPATIBLE, "gives guests no MSR 0x480");
}

static void a_guest_does_not_move_to_where_it_would_be_undefended(UNUSED void **state)
{
	msr_find(&vcpu.msrs, MSR_ARCH_CAPABILITIES)->data = 1 << 5; /* immune to MDS */
	assert_ok(cpu_state_save(&model, 0, &saved, &err));
	msr_find(&vcpu.msrs, MSR_ARCH_CAPABILITIES)->data = 0;
	assert_fails(restore(), ERR_INCOMPATIBLE, "ARCH_CAPABILITIES bit 5");
	assert_fails(msr_check_immunities(0, 1 << 2, &err), ERR_INCOMPATIBLE, "bit 2");
	assert_ok(msr_check_immunities(1 << 2, 1 << 5, &err));
}

static void state_that_is_cut_short_anywhere_is_refused(UNUSED void **state)
{
	assert_ok(cpu_state_save(&model, 0, &saved, &err));
	while (saved.len--) {
		assert_int_equal(restore(), -1);
		assert_int_equal(err.kind, ERR_INVALID);
	}
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(registers_of_hidden_features_are_left_out),
		TEST(more_registers_than_kvm_takes_is_an_error),
		TEST(state_goes_back_whole_and_in_the_order_that_kvm_needs),
		TEST(xsave_state_may_grow_but_not_shrink),
		TEST(a_processor_without_xsave_is_never_asked_for_xcrs),
		TEST(a_refused_register_is_named),
		TEST(a_register_that_is_never_saved_is_never_restored),
		TEST(a_guest_does_not_move_to_where_it_would_be_undefended),
		TEST(state_that_is_cut_short_anywhere_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
