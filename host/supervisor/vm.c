/*
 * vm.c - starting and ending a vmm.
 * Runs in: supervisor.
 */
#include "vm.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "copies.h"
#include "lib/file.h"
#include "lib/jail.h"
#include "slot.h"
#include "tap.h"
#include "vm_link.h"
#include "vmm_policy.h"

#define VMM_PATH "/usr/bin/vmm"
#define OPEN_FILES_MAX (VMM_STREAMS_MAX + 128)

static struct buf launch_filter, running_filter;

/* The descriptors for one vmm, all our own to close. */
struct handover {
	int fds[VMM_FD_LAYERS + VMM_LAYERS_MAX];
	size_t count;
};

static void handover_close(struct handover *handover)
{
	for (size_t i = 0; i < handover->count; i++)
		drop_fd(&handover->fds[i]);
}

#define AUTO_HANDOVER __attribute__((cleanup(handover_close)))

static bool hand(struct handover *handover, size_t number, int fd)
{
	while (handover->count <= number)
		handover->fds[handover->count++] = -1;
	handover->fds[number] = fd;
	return fd >= 0;
}

int vm_setup(struct error *err)
{
	if (jail_prepare(err) < 0 || slot_setup(err) < 0 || tap_setup(err) < 0)
		return -1;
	return vmm_policy_compile(&launch_filter, &running_filter, err);
}

static int open_device(const char *path, struct error *err)
{
	int fd = open(path, O_RDWR | O_CLOEXEC);

	return fd < 0 ? fail_errno(err, "open %s", path) : fd;
}

static int copy_fd(int fd, struct error *err)
{
	int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	return copy < 0 ? fail_errno(err, "copy a descriptor") : copy;
}

int vm_open_console(struct error *err)
{
	AUTO_FD int fd = memfd_create("console", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0 || ftruncate(fd, VMM_CONSOLE_LEN) < 0 || fcntl(fd, F_ADD_SEALS, F_SEAL_GROW) < 0)
		return fail_errno(err, "make a console");
	return take_fd(&fd);
}

static int open_socket(uint32_t slot, bool listening, struct error *err)
{
	AUTO_FD int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const struct sockaddr *named = (const struct sockaddr *)&address;

	TEXT_COPY(address.sun_path, slot_path(slot, SLOT_SOCKET).text);
	if (fd < 0 || (listening ? bind(fd, named, sizeof(address)) < 0 || listen(fd, 4) < 0
				 : connect(fd, named, sizeof(address)) < 0))
		return fail_errno(err, "open a vmm's socket");
	return take_fd(&fd);
}

/* Sends the request with one end of a new gate. */
static int send_gate(struct vm *vm, const struct vmm_request *request, const struct buf *tail,
		     struct error *err)
{
	AUTO_FD int near_end = -1, far_end = -1;
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
		return fail_errno(err, "make a gate");
	near_end = pair[0];
	far_end = pair[1];
	/* Nothing comes back through a gate, so a vmm can send api only streams' bytes. */
	shutdown(near_end, SHUT_RD);
	if (vm->gate < 0)
		vm->gate = take_fd(&near_end);
	else if (dup3(near_end, vm->gate, O_CLOEXEC) < 0)
		return fail_errno(err, "replace a gate");
	return vm_send_request(vm, request, tail, far_end, err);
}

static int greet(struct vm *vm, const struct vmm_request *request, const struct buf *tail,
		 struct error *err)
{
	vm->link = open_socket(vm->slot, false, err);
	return vm->link < 0 ? -1 : send_gate(vm, request, tail, err);
}

void vm_replace_gates(struct vm *vm)
{
	const struct vmm_request request = { .op = VMM_ADD_GATE, .flags = VMM_GATE_ALONE };
	struct error err;

	if (send_gate(vm, &request, NULL, &err) < 0 || vm_await(vm, &err) < 0)
		vm_break(vm, &err);
}

static int spawn(struct vm *vm, const struct builtin_template *machine,
		 const struct handover *handover, struct error *err)
{
	static char name[] = "vmm";
	AUTO_FD int cgroup = slot_open_cgroup(vm->slot, machine->vcpus, machine->memory_mib, err);
	const rlim_t file_max = machine->disk_mib * MIB; /* its disk cannot grow */
	const struct jail jail = {
		.path = VMM_PATH,
		.argv = (char *const[]){ name, NULL },
		.uid = JAIL_UID_VMM_FIRST + vm->slot,
		.cgroup_fd = cgroup,
		.fds = handover->fds,
		.fd_count = handover->count,
		.max_open_files = OPEN_FILES_MAX,
		.filter = &launch_filter,
	};

	vm->earlier_oom_kills = slot_oom_kills(vm->slot);
	vm->pidfd = cgroup < 0 ? -1 : jail_spawn(&jail, &vm->pid, err);
	if (vm->pidfd < 0)
		return -1;
	if (prlimit(vm->pid, RLIMIT_FSIZE, &(struct rlimit){ file_max, file_max }, NULL) < 0)
		return fail_errno(err, "limit a vmm's files");
	return 0;
}

static bool hand_basics(struct handover *handover, uint32_t slot, struct error *err)
{
	slot_clear(slot);
	for (size_t i = 0; i <= STDERR_FILENO; i++)
		if (!hand(handover, i, open_device("/dev/null", err)))
			return false;
	return hand(handover, VMM_FD_LISTENER, open_socket(slot, true, err));
}

static bool hand_devices(struct handover *handover, const struct vm *vm, const char *image,
			 int dir_fd, struct error *err)
{
	AUTO_FD int disk = saved_open(dir_fd, "disk", err);
	const uint32_t slot = vm->slot;

	return disk >= 0 &&
	       hand(handover, VMM_FD_DISK,
		    saved_clone(disk, AT_FDCWD, slot_path(slot, SLOT_DISK).text, err)) &&
	       hand(handover, VMM_FD_KVM, open_device("/dev/kvm", err)) &&
	       hand(handover, VMM_FD_TAP, tap_open(slot, err)) &&
	       hand(handover, VMM_FD_IMAGE,
		    copies_of_image(vm, saved_open_image(dir_fd, image, err), err));
}

static bool hand_memory(struct handover *handover, const struct vm *vm, uint32_t layers, int dir_fd,
			struct error *err)
{
	if (layers == 0)
		return hand(handover, VMM_FD_KERNEL,
			    saved_open(AT_FDCWD, SYSTEM_DIR "/guest/vmlinux", err)) &&
		       hand(handover, VMM_FD_INITRD,
			    saved_open(AT_FDCWD, SYSTEM_DIR "/guest/initrd", err));
	for (uint32_t i = 0; i < layers; i++)
		if (!hand(handover, VMM_FD_LAYERS + i,
			  copies_of_layer(vm, saved_open_layer(dir_fd, i, err), err)))
			return false;
	return hand(handover, VMM_FD_STATE, saved_open(dir_fd, "state", err));
}

int vm_start(struct vm *vm, const struct manifest *manifest, int dir_fd, int console_fd,
	     struct error *err)
{
	const struct builtin_template *machine = &manifest->machine;
	const struct vmm_request request = { .op = VMM_START,
					     .vcpus = machine->vcpus,
					     .memory_mib = machine->memory_mib,
					     .layer_count = manifest->layers,
					     .flags = (vm->is_alone ? VMM_START_ALONE : 0) |
						      (vm->working_set_fd ? VMM_START_PREFAULT
									  : 0) };
	AUTO_HANDOVER struct handover handover = { .count = 0 };

	if (!hand_basics(&handover, vm->slot, err) ||
	    !hand_devices(&handover, vm, machine->image, dir_fd, err) ||
	    !hand_memory(&handover, vm, manifest->layers, dir_fd, err) ||
	    (vm->working_set_fd &&
	     !hand(&handover, VMM_FD_WORKING_SET, copy_fd(vm->working_set_fd, err))) ||
	    !hand(&handover, VMM_FD_CONSOLE,
		  console_fd < 0 ? vm_open_console(err) : copy_fd(console_fd, err)) ||
	    spawn(vm, machine, &handover, err) < 0 || greet(vm, &request, &running_filter, err) < 0)
		return -1;
	handover_close(&handover); /* or a vmm that died before it accepted would go unnoticed */
	return vm_await(vm, err);
}

int vm_merge(struct vm *vm, const struct builtin_template *machine, const int *layer_fds,
	     uint32_t count, int output_fd, struct error *err)
{
	const struct vmm_request request = { VMM_MERGE, .memory_mib = machine->memory_mib,
					     .layer_count = count };
	AUTO_HANDOVER struct handover handover = { .count = 0 };

	if (!hand_basics(&handover, vm->slot, err))
		return -1;
	for (uint32_t i = 0; i < count; i++)
		if (!hand(&handover, VMM_FD_LAYERS + i, copy_fd(layer_fds[i], err)))
			return -1;
	if (spawn(vm, machine, &handover, err) < 0)
		return -1;
	vm->link = open_socket(vm->slot, false, err);
	handover_close(&handover);
	if (vm->link < 0)
		return -1;
	return vm_fetch(vm, &request, output_fd, VM_LAYER_LEN_MAX(machine->memory_mib), err);
}

int vm_adopt(struct vm *vm, struct error *err)
{
	vm->earlier_oom_kills = slot_oom_kills(vm->slot);
	vm->pid = slot_occupant(vm->slot);
	vm->pidfd = vm->pid > 0 ? (int)syscall(SYS_pidfd_open, vm->pid, 0) : -1;
	if (slot_occupant(vm->slot) != vm->pid) /* it ended, and the number may now be another's */
		drop_fd(&vm->pidfd);
	if (vm->pidfd < 0)
		return fail(err, ERR_UNAVAILABLE, "its vmm ended while the supervisor was down");
	return greet(vm, &(struct vmm_request){ .op = VMM_ADD_GATE }, NULL, err);
}

void vm_shut_gate(const struct vm *vm)
{
	if (vm->gate >= 0)
		shutdown(vm->gate, SHUT_RDWR);
}

void vm_kill(const struct vm *vm)
{
	vm_shut_gate(vm);
	if (vm->pidfd >= 0)
		syscall(SYS_pidfd_send_signal, vm->pidfd, SIGKILL, NULL, 0);
}

int vm_release(struct vm *vm)
{
	struct pollfd process = { .fd = vm->pidfd, .events = POLLIN };
	siginfo_t end = { 0 };

	vm_kill(vm);
	drop_fd(&vm->gate);
	drop_fd(&vm->link);
	if (vm->pidfd >= 0) {
		while (poll(&process, 1, -1) < 0 && errno == EINTR)
			;
		waitid(P_PIDFD, (id_t)vm->pidfd, &end,
		       WEXITED); /* init reaps one that was adopted */
	}
	drop_fd(&vm->pidfd);
	slot_clear(vm->slot);
	return end.si_code == CLD_KILLED || end.si_code == CLD_DUMPED ? end.si_status : 0;
}
