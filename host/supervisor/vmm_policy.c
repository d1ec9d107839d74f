/*
 * vmm_policy.c - the vmm's seccomp allow lists, with the reason for each entry.
 * Runs in: supervisor.
 */
#include "vmm_policy.h"

#include <fcntl.h>
#include <linux/kvm.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "lib/jail.h"

#define IOCTL(request) { "ioctl", JAIL_ARG_IS(1, request) }

static const struct jail_rule running_rules[] = {
	IOCTL(KVM_RUN), /* the guest */
	IOCTL(KVM_SIGNAL_MSI), /* its interrupts */

	{ .call = "epoll_pwait" }, /* the event loop */
	{ .call = "nanosleep" }, /* waiting for room on the host's disk */
	{ .call = "epoll_ctl" }, /* streams come and go */
	{ .call = "read" }, /* the TAP, kicks, the control stream */
	{ .call = "readv" }, /* a stream, into the guest */
	{ .call = "writev" }, /* a frame, to the TAP */
	{ .call = "sendto" }, /* the control stream */
	{ .call = "sendmsg" }, /* reports; a stream, from the guest */
	{ .call = "recvmsg" }, /* requests; streams, from a gate */
	{ .call = "shutdown" }, /* the guest has closed its half of a stream */
	{ .call = "accept4" }, /* a new supervisor */
	{ "socketpair", JAIL_ARG_IS(0, AF_UNIX) }, /* the vmm's own streams to its guest */

	{ .call = "preadv" }, /* the disk */
	{ .call = "pwritev" }, /* the disk */
	{ "fallocate", JAIL_ARG_IS(1, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE) }, /* discards */
	{ .call = "pwrite64" }, /* the console */
	{ .call = "pwritev2" }, /* musl's way to make that call */
	{ .call = "getrandom" }, /* virtio-rng */
	{ "madvise", JAIL_ARG_IS(2, MADV_DONTNEED) }, /* pages that the guest has freed */

	{ .call = "tkill" }, /* getting a vCPU out of KVM; its PID namespace holds no one else */
	IOCTL(KVM_KVMCLOCK_CTRL), /* telling the guest that it was stopped */
	IOCTL(KVM_GET_DIRTY_LOG), /* which pages to save */
	IOCTL(KVM_CLEAR_DIRTY_LOG), /* once they are saved or freed */
	{ .call = "vmsplice" }, /* those pages, to the supervisor's pipe */
	{ .call = "lseek" }, /* the sizes of files; of a layer that takes the place of private pages
			      */
	{ .call = "pread64" }, /* the kernel; layers' extents */
	/* The state to save. */
	IOCTL(KVM_GET_CLOCK),
	IOCTL(KVM_GET_DEBUGREGS),
	IOCTL(KVM_GET_LAPIC),
	IOCTL(KVM_GET_MP_STATE),
	IOCTL(KVM_GET_MSRS),
	IOCTL(KVM_GET_REGS),
	IOCTL(KVM_GET_SREGS),
	IOCTL(KVM_GET_TSC_KHZ),
	IOCTL(KVM_GET_VCPU_EVENTS),
	IOCTL(KVM_GET_XCRS),
	IOCTL(KVM_GET_XSAVE2),
};

static const struct jail_rule launch_rules[] = {
	{ .call = "epoll_create1" }, /* the event loop */
	{ .call = "eventfd2" }, /* a kick for each device */
	{ .call = "membarrier" }, /* musl, as the first thread starts */
	/* What this host can do. */
	IOCTL(KVM_CHECK_EXTENSION),
	IOCTL(KVM_GET_MSR_INDEX_LIST),
	IOCTL(KVM_GET_SUPPORTED_CPUID),
	IOCTL(KVM_GET_VCPU_MMAP_SIZE),
	/* Building the machine. */
	IOCTL(KVM_CREATE_VCPU),
	IOCTL(KVM_CREATE_VM),
	IOCTL(KVM_ENABLE_CAP),
	IOCTL(KVM_IOEVENTFD),
	IOCTL(KVM_SET_TSS_ADDR),
	IOCTL(KVM_SET_USER_MEMORY_REGION),
	/* Its first or its saved state. */
	IOCTL(KVM_SET_CLOCK),
	IOCTL(KVM_SET_CPUID2),
	IOCTL(KVM_SET_DEBUGREGS),
	IOCTL(KVM_SET_LAPIC),
	IOCTL(KVM_SET_MP_STATE),
	IOCTL(KVM_SET_MSRS),
	IOCTL(KVM_SET_REGS),
	IOCTL(KVM_SET_SREGS),
	IOCTL(KVM_SET_TSC_KHZ),
	IOCTL(KVM_SET_VCPU_EVENTS),
	IOCTL(KVM_SET_XCRS),
	IOCTL(KVM_SET_XSAVE),
};

int vmm_policy_compile(struct buf *launch, struct buf *running, struct error *err)
{
	struct jail_rule both[ARRAY_LEN(running_rules) + ARRAY_LEN(launch_rules)];

	memcpy(both, running_rules, sizeof(running_rules));
	memcpy(both + ARRAY_LEN(running_rules), launch_rules, sizeof(launch_rules));
	if (jail_compile(both, ARRAY_LEN(both), true, launch, err) < 0)
		return -1;
	return jail_compile(running_rules, ARRAY_LEN(running_rules), false, running, err);
}
