/*
 * A real guest's `state` goes through machine_open(), over empty memory. The stand-in for KVM is
 * the host that saved it, and keeps what it is given. No vCPU runs.
 */
#include "machine.h"
#include "releases.h"

#include <linux/virtio_config.h>
#include <sys/eventfd.h>

#include "layer.h"
#include "supervisor/saved.h"
#include "x86_64/cpuid.h"
#include "x86_64/ioapic.h"
#include "x86_64/msr.h"

#define FIRST_VCPU_FD 200
#define PARTS_BEFORE_MSRS 7
#define PART_XSAVE 3
#define MSR_LSTAR 0xc0000082
#define KERNEL_TEXT 0xffffffff80000000
#define LONG_MODE_ACTIVE (1U << 10)
#define PAGING (1U << 31)
#define MASKED (1U << 16)

static struct {
	uint32_t version, tsc_khz, xsave_len;
	uint64_t image_len;
	struct cpuid cpuid;
	struct msrs msrs;
} host;

static struct cpu {
	struct kvm_mp_state mp_state;
	struct kvm_regs regs;
	struct kvm_sregs sregs;
	uint8_t xsave[16 * KIB];
	struct kvm_xcrs xcrs;
	struct kvm_debugregs debugregs;
	struct kvm_lapic_state lapic;
	struct kvm_vcpu_events events;
	struct msrs msrs;
} cpus[VMM_VCPUS_MAX];

static struct kvm_clock_data clock_data;
static struct machine machine;
static struct manifest manifest;
static struct buf stored;

/* By version 1's layout, and with none of the vmm's code. */
static void learn_host(struct reader r)
{
	reader_take(&r, sizeof("RDSTATE"));
	host.version = reader_u32(&r);
	reader_take(&r, sizeof(uint32_t) + sizeof(uint64_t));
	host.image_len = reader_u64(&r);
	host.tsc_khz = reader_u32(&r);
	host.cpuid.count = reader_u32(&r);
	assert_in_range(host.cpuid.count, 1, CPUID_ENTRIES_MAX);
	reader_copy(&r, host.cpuid.entries, host.cpuid.count * sizeof(host.cpuid.entries[0]));
	for (int part = 0; part < PARTS_BEFORE_MSRS; part++) {
		const uint32_t len = reader_u32(&r);

		reader_take(&r, len);
		if (part == PART_XSAVE)
			host.xsave_len = len;
	}
	host.msrs.count = reader_u32(&r);
	assert_in_range(host.msrs.count, 1, MSRS_MAX);
	for (uint32_t i = 0; i < host.msrs.count; i++) {
		host.msrs.entries[i].index = reader_u32(&r);
		host.msrs.entries[i].data = reader_u64(&r);
	}
	assert_in_range(host.xsave_len, sizeof(struct kvm_xsave), sizeof(cpus->xsave));
	assert_false(r.bad);
}

static long get_msrs(struct cpu *cpu, struct msrs *asked)
{
	for (uint32_t i = 0; i < asked->count; i++) {
		const struct kvm_msr_entry *found = msr_find(
			cpu->msrs.count ? &cpu->msrs : &host.msrs, asked->entries[i].index);

		if (!found)
			return i;
		asked->entries[i] = *found;
	}
	return asked->count;
}

static long answer_vcpu(struct cpu *cpu, unsigned long request, void *arg)
{
#define PART(name, member) { KVM_GET_##name, KVM_SET_##name, &cpu->member, sizeof(cpu->member) }
	const struct {
		unsigned long get, set;
		void *at;
		size_t len;
	} parts[] = {
		PART(MP_STATE, mp_state),
		PART(REGS, regs),
		PART(SREGS, sregs),
		{ KVM_GET_XSAVE2, KVM_SET_XSAVE, cpu->xsave, host.xsave_len },
		PART(XCRS, xcrs),
		PART(DEBUGREGS, debugregs),
		PART(LAPIC, lapic),
		PART(VCPU_EVENTS, events),
	};

	for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
		if (request == parts[i].get)
			memcpy(arg, parts[i].at, parts[i].len);
		if (request == parts[i].set)
			memcpy(parts[i].at, arg, parts[i].len);
	}
	if (request == KVM_SET_MSRS)
		return (cpu->msrs = *(struct msrs *)arg).count;
	if (request == KVM_GET_MSRS)
		return get_msrs(cpu, arg);
	return request == KVM_GET_TSC_KHZ ? host.tsc_khz : 0;
}

static int place_fd(int fd, int number)
{
	if (fd != number) {
		assert_int_equal(dup2(fd, number), number);
		close(fd);
	}
	return number;
}

static long answer_vm(unsigned long request, void *arg)
{
	struct kvm_msr_list *list = arg;

	switch (request) {
	case KVM_GET_SUPPORTED_CPUID:
		*(struct cpuid *)arg = host.cpuid;
		return 0;
	case KVM_GET_MSR_INDEX_LIST:
		for (list->nmsrs = 0; list->nmsrs < host.msrs.count; list->nmsrs++)
			list->indices[list->nmsrs] = host.msrs.entries[list->nmsrs].index;
		return 0;
	case KVM_CHECK_EXTENSION:
		return (uintptr_t)arg == KVM_CAP_XSAVE2 ? host.xsave_len : 0;
	case KVM_GET_VCPU_MMAP_SIZE:
		return PAGE_LEN;
	case KVM_CREATE_VCPU:
		return place_fd(test_file(PAGE_LEN), FIRST_VCPU_FD + (int)(uintptr_t)arg);
	case KVM_SET_CLOCK:
		clock_data = *(struct kvm_clock_data *)arg;
		return 0;
	case KVM_GET_CLOCK:
		*(struct kvm_clock_data *)arg = clock_data;
		return 0;
	default:
		return 0;
	}
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's name */
long __wrap_syscall(long number, int fd, unsigned long request, void *arg);

long __wrap_syscall(long number, int fd, unsigned long request, void *arg)
{
	assert_int_equal(number, SYS_ioctl);
	return fd >= FIRST_VCPU_FD ? answer_vcpu(&cpus[fd - FIRST_VCPU_FD], request, arg)
				   : answer_vm(request, arg);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static int empty_layer(void)
{
	AUTO_BUF struct buf layer = { 0 };
	const int fd = test_file(0);
	struct memory memory;
	int ends[2];

	assert_ok(memory_open(&memory, manifest.machine.memory_mib * MIB, &err));
	assert_ok(pipe(ends));
	assert_ok(layer_write(&memory, &memory.written, LAYER_LOWEST, ends[1], &err));
	close(ends[1]);
	assert_ok(fd_read_all(ends[0], MIB, &layer, &err));
	close(ends[0]);
	assert_ok(fd_write_at(fd, layer.data, layer.len, 0));
	memory_close(&memory);
	return fd;
}

static void hand_over_fds(void)
{
	for (int fd = VMM_FD_LISTENER; fd <= VMM_FD_LAYERS; fd++)
		place_fd(test_file(0), fd);
	place_fd(eventfd(0, 0), VMM_FD_TAP);
	place_fd(test_file(host.image_len), VMM_FD_IMAGE);
	place_fd(test_file(manifest.machine.disk_mib * MIB), VMM_FD_DISK);
	place_fd(open_only("state", O_RDONLY), VMM_FD_STATE);
	place_fd(empty_layer(), VMM_FD_LAYERS);
}

static void on_end(const struct error *cause)
{
	fail_with_error("a machine that goes on", cause->text);
}

/* The others look at what this one has restored. */
TEST(a_stored_state_is_restored)
{
	struct vmm_request request = { .layer_count = 1 };

	assert_ok(saved_read_manifest(AT_FDCWD, &manifest, &err));
	assert_ok(file_read(AT_FDCWD, "state", VMM_STATE_LEN_MAX, &stored, &err));
	learn_host(buf_reader(&stored));
	hand_over_fds();
	request.vcpus = manifest.machine.vcpus;
	request.memory_mib = manifest.machine.memory_mib;
	assert_ok(loop_open(&err));
	assert_ok(machine_open(&machine, &request, on_end, &err));
	assert_in_range(clock_data.clock, 1000000, 86400 * 1000000000UL);
}

TEST(each_stored_vcpu_is_in_a_64_bit_linux)
{
	for (uint32_t i = 0; i < manifest.machine.vcpus; i++) {
		struct cpu *cpu = &cpus[i];

		assert_true(cpu->sregs.efer & LONG_MODE_ACTIVE);
		assert_true(cpu->sregs.cr0 & PAGING);
		assert_in_range(cpu->sregs.cr3, PAGE_LEN, machine.memory.ram_len - 1);
		assert_int_equal(cpu->sregs.apic_base & ~(PAGE_LEN - 1), LAPIC_GPA);
		assert_true(cpu->sregs.cs.dpl || cpu->regs.rip > KERNEL_TEXT);
		assert_true(cpu->regs.rflags & 2);
		assert_int_equal(cpu->xsave[0] | cpu->xsave[1] << 8, 0x37f); /* the x87's control */
		assert_int_equal(cpu->debugregs.dr7, 0x400);
		assert_int_equal(cpu->lapic.regs[0x23], i); /* its id */
		assert_non_null(msr_find(&cpu->msrs, MSR_LSTAR));
		assert_true(msr_find(&cpu->msrs, MSR_LSTAR)->data > KERNEL_TEXT);
	}
}

static uint32_t read_route(uint32_t pin)
{
	struct kvm_run run = { .exit_reason = KVM_EXIT_MMIO,
			       .mmio = { IOAPIC_GPA, { (uint8_t)(0x10 + 2 * pin) }, 4, true } };
	uint32_t route;

	platform_access(machine.platform, &run);
	run.mmio.phys_addr += 0x10;
	run.mmio.is_write = false;
	platform_access(machine.platform, &run);
	memcpy(&route, run.mmio.data, sizeof(route));
	return route;
}

TEST(each_stored_device_has_its_driver_its_rings_and_its_interrupt)
{
	for (uint32_t i = 0; i < DEVICE_COUNT; i++) {
		const struct device_registers *regs = &machine.devices[i]->regs;
		const struct queue *queue = &regs->queues[0];
		const uint32_t route = read_route(PLATFORM_DEVICES_FIRST_PIN + i);

		assert_int_equal(regs->status,
				 VIRTIO_CONFIG_S_ACKNOWLEDGE | VIRTIO_CONFIG_S_DRIVER |
					 VIRTIO_CONFIG_S_FEATURES_OK | VIRTIO_CONFIG_S_DRIVER_OK);
		assert_true(regs->features & FEATURE(VIRTIO_F_VERSION_1));
		assert_true(queue->started);
		assert_int_equal(queue->layout.available_gpa,
				 queue->layout.descriptors_gpa + 16UL * queue->layout.size);
		assert_true(queue->layout.used_gpa > queue->layout.available_gpa);
		assert_false(route & MASKED);
		assert_in_range(route & 0xff, 32, 255);
	}
	assert_true(machine.devices[DEVICE_BLOCK]->regs.queues[0].next_used > 0);
}

TEST(a_stored_state_loses_nothing_on_its_way_through)
{
	AUTO_BUF struct buf again = { 0 };
	AUTO_FD int fd = test_file(0);

	if (host.version != MACHINE_STATE_VERSION)
		skip();
	assert_ok(machine_save_state(&machine, fd, &err));
	assert_ok(lseek(fd, 0, SEEK_SET));
	assert_ok(fd_read_all(fd, VMM_STATE_LEN_MAX, &again, &err));
	assert_int_equal(again.len, stored.len);
	assert_memory_equal(again.data, stored.data, stored.len);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stored_state_is_restored),
		cmocka_unit_test(a_stored_state_loses_nothing_on_its_way_through),
		cmocka_unit_test(each_stored_vcpu_is_in_a_64_bit_linux),
		cmocka_unit_test(each_stored_device_has_its_driver_its_rings_and_its_interrupt),
	};

	return run_for_each_of("stored", "machine", tests, ARRAY_LEN(tests));
}
