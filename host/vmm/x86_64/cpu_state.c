/*
 * cpu_state.c - a vCPU's registers, as KVM's own structs, each after its u32 length.
 * Runs in: vmm. Trusts: KVM to check the values; the lengths are checked here.
 */
#include "x86_64/cpu_state.h"

#include <errno.h>
#include <string.h>

#define PART(name, type) #name, KVM_GET_##name, KVM_SET_##name, sizeof(struct type)

enum { PART_XSAVE = 3, PART_XCRS, PART_EVENTS = 7, PART_COUNT };

/*
 * In order. Reading the run state can change the others, so it is first. The APIC needs its base
 * from SREGS; the MSRs, which go just before the events, need the APIC; all else clears events.
 */
static const struct part {
	const char *name;
	unsigned long get, set;
	size_t len;
} parts[PART_COUNT] = {
	{ PART(MP_STATE, kvm_mp_state) },
	{ PART(REGS, kvm_regs) },
	{ PART(SREGS, kvm_sregs) },
	[PART_XSAVE] = { "XSAVE", KVM_GET_XSAVE2, KVM_SET_XSAVE, 0 },
	[PART_XCRS] = { PART(XCRS, kvm_xcrs) },
	{ PART(DEBUGREGS, kvm_debugregs) },
	{ PART(LAPIC, kvm_lapic_state) },
	[PART_EVENTS] = { PART(VCPU_EVENTS, kvm_vcpu_events) },
};

/* 0 for a part that this processor does not have. */
static size_t part_len(const struct cpu_model *model, size_t index)
{
	if (index == PART_XCRS && !cpuid_has_xsave(&model->cpuid))
		return 0;
	return index == PART_XSAVE ? model->xsave_len : parts[index].len;
}

static int save_msrs(const struct cpu_model *model, int vcpu_fd, struct buf *out, struct error *err)
{
	AUTO_FREE struct msrs *msrs = xmemdup(&model->msrs, sizeof(*msrs));

	if (msr_get(vcpu_fd, msrs, err) < 0)
		return -1;
	msr_prepare_saved(msrs);
	buf_u32(out, msrs->count);
	for (uint32_t i = 0; i < msrs->count; i++) {
		buf_u32(out, msrs->entries[i].index);
		buf_u64(out, msrs->entries[i].data);
	}
	return 0;
}

int cpu_state_save(const struct cpu_model *model, int vcpu_fd, struct buf *out, struct error *err)
{
	for (size_t i = 0; i < PART_COUNT; i++) {
		size_t len = part_len(model, i);
		AUTO_FREE void *value = xcalloc(1, len + 1);

		if (i == PART_EVENTS && save_msrs(model, vcpu_fd, out, err) < 0)
			return -1;
		if (len && kvm_ioctl(vcpu_fd, parts[i].get, value) < 0)
			return fail_errno(err, "read a vCPU's %s", parts[i].name);
		buf_u32(out, (uint32_t)len);
		buf_add(out, value, len);
	}
	return 0;
}

/* A new vCPU's ARCH_CAPABILITIES are the host's. */
static int check_immunities(int vcpu_fd, struct msrs *saved, struct error *err)
{
	const struct kvm_msr_entry *was = msr_find(saved, MSR_ARCH_CAPABILITIES);
	AUTO_FREE struct msrs *host = xcalloc(1, sizeof(*host));

	host->count = 1;
	host->entries[0].index = MSR_ARCH_CAPABILITIES;
	if (!was)
		return 0;
	if (msr_get(vcpu_fd, host, err) < 0)
		return -1;
	return msr_check_immunities(was->data, host->entries[0].data, err);
}

/* KVM lets its user write registers that no guest may, so only those that we save go back. */
static int check_listed(const struct cpu_model *model, const struct msrs *saved, struct error *err)
{
	AUTO_FREE struct msrs *listed = xmemdup(&model->msrs, sizeof(*listed));

	for (uint32_t i = 0; i < saved->count; i++)
		if (!msr_find(listed, saved->entries[i].index))
			return fail(err, ERR_INCOMPATIBLE, "this processor gives guests no MSR %#x",
				    saved->entries[i].index);
	return 0;
}

static int restore_msrs(const struct cpu_model *model, int vcpu_fd, struct reader *r,
			struct error *err)
{
	AUTO_FREE struct msrs *msrs = xcalloc(1, sizeof(*msrs));

	msrs->count = reader_u32(r);
	for (uint32_t i = 0; i < MIN(msrs->count, MSRS_MAX); i++) {
		msrs->entries[i].index = reader_u32(r);
		msrs->entries[i].data = reader_u64(r);
	}
	if (r->bad || msrs->count > MSRS_MAX)
		return fail(err, ERR_INVALID, "a saved vCPU's MSRs are malformed");
	if (check_listed(model, msrs, err) < 0 || check_immunities(vcpu_fd, msrs, err) < 0)
		return -1;
	return msr_set(vcpu_fd, msrs, err);
}

static int restore_part(const struct cpu_model *model, int vcpu_fd, size_t index, struct reader *r,
			struct error *err)
{
	size_t room = part_len(model, index);
	size_t len = reader_u32(r);
	const void *saved = reader_take(r, len);
	AUTO_FREE void *value = xcalloc(1, room + 1);

	if (r->bad)
		return fail(err, ERR_INVALID, "a saved vCPU's %s is cut short", parts[index].name);
	if (len == 0 && index == PART_XCRS)
		return 0;
	/* KVM reads as much XSAVE state as this host can have, which may be more than was saved. */
	if (len > room || (len < room && index != PART_XSAVE))
		return fail(err, ERR_INCOMPATIBLE, "a saved vCPU's %s has %zu bytes, where %zu fit",
			    parts[index].name, len, room);
	memcpy(value, saved, len);
	if (kvm_ioctl(vcpu_fd, parts[index].set, value) < 0)
		return fail(err, errno == EINVAL ? ERR_INCOMPATIBLE : ERR_INTERNAL,
			    "KVM refuses a saved vCPU's %s: %s", parts[index].name,
			    strerror(errno));
	return 0;
}

int cpu_state_restore(const struct cpu_model *model, int vcpu_fd, struct reader *r,
		      struct error *err)
{
	for (size_t i = 0; i < PART_COUNT; i++)
		if ((i == PART_EVENTS && restore_msrs(model, vcpu_fd, r, err) < 0) ||
		    restore_part(model, vcpu_fd, i, r, err) < 0)
			return -1;
	return 0;
}
