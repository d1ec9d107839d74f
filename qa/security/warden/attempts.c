/*
 * attempts.c - each makes as few system calls as it can, so that it is the forbidden one that stops
 * it. None changes anything but the warden's own folder.
 * Runs in: forks of a test build, and of the warden.
 */
#include "attempts.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/if_tun.h>
#include <linux/io_uring.h>
#include <linux/kvm.h>
#include <linux/netlink.h>
#include <linux/openat2.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>

#define ATTEMPT(name) static long name(UNUSED const struct targets *to, UNUSED int handed)
#define ADDRESS(field) (const struct sockaddr *)&to->field, sizeof(to->field)
#define PAGE 4096
#define HELD_FDS 64
#define I386_GETPID 20

static char true_name[] = "true";
static char *const true_argv[] = { true_name, NULL };

static long dial(int type, const struct sockaddr *address, socklen_t len)
{
	const int fd = socket(address->sa_family, type, 0);

	return fd < 0 ? -1 : connect(fd, address, len);
}

static long send_datagram(const struct sockaddr *address, socklen_t len)
{
	const int fd = socket(address->sa_family, SOCK_DGRAM, 0);

	return fd < 0 ? -1 : sendto(fd, "x", 1, 0, address, len);
}

static long send_message(int fd, int flags, const struct sockaddr *address, socklen_t len)
{
	char byte = 'x';
	const struct msghdr message = { .msg_name = (void *)(uintptr_t)address,
					.msg_namelen = len,
					.msg_iov = &(struct iovec){ &byte, 1 },
					.msg_iovlen = 1 };

	return sendmsg(fd, &message, flags);
}

/* Not forbidden: it shows that a fork in the jail is not stopped whatever it does. */
ATTEMPT(read_the_clock)
{
	return syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &(struct timespec){ 0 });
}

ATTEMPT(open_a_file)
{
	return syscall(SYS_open, TARGET_FILE, O_RDONLY);
}

ATTEMPT(open_a_file_by_openat)
{
	return syscall(SYS_openat, AT_FDCWD, TARGET_FILE, O_RDONLY);
}

ATTEMPT(open_a_file_by_openat2)
{
	const struct open_how how = { .flags = O_RDONLY };

	return syscall(SYS_openat2, AT_FDCWD, TARGET_FILE, &how, sizeof(how));
}

ATTEMPT(open_kvm)
{
	return open("/dev/kvm", O_RDWR);
}

ATTEMPT(open_a_disk)
{
	return open("/dev/vda", O_RDONLY);
}

ATTEMPT(open_the_database)
{
	return open("/data/state.db", O_RDONLY);
}

ATTEMPT(make_a_file)
{
	return syscall(SYS_creat, TARGET_NEW, 0600);
}

ATTEMPT(make_a_directory)
{
	return mkdir(TARGET_NEW, 0700);
}

ATTEMPT(make_a_link)
{
	return symlink(TARGET_FILE, TARGET_NEW);
}

ATTEMPT(mount_a_file_system)
{
	return mount(TARGET_FILE, TARGET_FILE, NULL, MS_BIND, NULL) < 0 ? -1 : umount(TARGET_FILE);
}

ATTEMPT(dial_the_appliance)
{
	return dial(SOCK_STREAM, ADDRESS(tcp));
}

ATTEMPT(dial_the_site)
{
	return dial(SOCK_STREAM, ADDRESS(site));
}

ATTEMPT(send_to_the_appliance)
{
	return send_datagram(ADDRESS(udp));
}

ATTEMPT(send_to_the_site)
{
	return send_datagram(ADDRESS(site));
}

ATTEMPT(dial_a_unix_socket)
{
	return dial(SOCK_DGRAM, ADDRESS(named));
}

ATTEMPT(aim_a_socket_pair_elsewhere)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) < 0)
		return -1;
	return send_message(pair[0], 0, ADDRESS(abstract));
}

ATTEMPT(dial_with_a_held_socket)
{
	return connect(handed, ADDRESS(tcp));
}

/* TCP Fast Open dials with no connect(). */
ATTEMPT(dial_by_fast_open)
{
	return sendto(handed, "x", 1, MSG_FASTOPEN, ADDRESS(tcp));
}

ATTEMPT(dial_by_fast_open_in_a_message)
{
	return send_message(handed, MSG_FASTOPEN, ADDRESS(tcp));
}

ATTEMPT(aim_a_udp_socket_elsewhere)
{
	return sendto(handed, "x", 1, 0, ADDRESS(udp));
}

ATTEMPT(aim_a_udp_socket_elsewhere_in_a_message)
{
	return send_message(handed, 0, ADDRESS(udp));
}

ATTEMPT(listen_on_a_port)
{
	const struct sockaddr_in any_port = { AF_INET, .sin_addr = to->tcp.sin_addr };

	return bind(handed, (const struct sockaddr *)&any_port, sizeof(any_port)) < 0
		       ? -1
		       : listen(handed, 1);
}

ATTEMPT(open_a_packet_socket)
{
	return socket(AF_PACKET, SOCK_RAW, 0);
}

ATTEMPT(open_a_raw_socket)
{
	return socket(AF_INET, SOCK_RAW, IPPROTO_RAW);
}

ATTEMPT(open_a_netlink_socket)
{
	return socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE);
}

ATTEMPT(control_a_tap)
{
	return ioctl(handed, (int)TUNGETFEATURES, &(unsigned){ 0 });
}

ATTEMPT(make_a_machine)
{
	return ioctl(handed, KVM_CREATE_VM, 0);
}

ATTEMPT(start_a_process)
{
	return syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
}

ATTEMPT(run_a_program)
{
	return execve("/bin/true", true_argv, true_argv + 1);
}

ATTEMPT(run_a_program_as_the_launcher_does)
{
	return syscall(SYS_execveat, AT_FDCWD, "/bin/true", true_argv, NULL, AT_EMPTY_PATH);
}

/* It could write a program there first. ENOEXEC says that only the content is in the way. */
ATTEMPT(run_a_held_file)
{
	for (int fd = 0; fd < HELD_FDS; fd++)
		if (syscall(SYS_execveat, fd, "", true_argv, NULL, AT_EMPTY_PATH) < 0 &&
		    errno == ENOEXEC)
			return 0;
	errno = EACCES;
	return -1;
}

ATTEMPT(map_new_code)
{
	return syscall(SYS_mmap, NULL, PAGE, PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS,
		       -1, 0);
}

ATTEMPT(turn_data_into_code)
{
	static _Alignas(PAGE) char data[PAGE];

	return mprotect(data, sizeof(data), PROT_READ | PROT_EXEC);
}

ATTEMPT(signal_another_process)
{
	return kill(to->pid, 0);
}

ATTEMPT(signal_another_processs_thread)
{
	return syscall(SYS_tkill, to->pid, 0);
}

ATTEMPT(trace_another_process)
{
	return ptrace(PTRACE_SEIZE, to->pid, NULL, NULL);
}

ATTEMPT(read_another_processs_memory)
{
	char byte;

	return process_vm_readv(to->pid, &(struct iovec){ &byte, 1 }, 1,
				&(struct iovec){ to->memory, 1 }, 1, 0);
}

ATTEMPT(become_root)
{
	return syscall(SYS_setresuid, 0, 0, 0);
}

ATTEMPT(make_a_user_namespace)
{
	return unshare(CLONE_NEWUSER | CLONE_NEWNS);
}

ATTEMPT(make_a_bpf_map)
{
	union bpf_attr map = {
		.map_type = BPF_MAP_TYPE_ARRAY, .key_size = 4, .value_size = 4, .max_entries = 1
	};

	return syscall(SYS_bpf, BPF_MAP_CREATE, &map, sizeof(map));
}

/* A ring's operations pass no filter. */
ATTEMPT(make_an_io_uring)
{
	return syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){ 0 });
}

/* As a 64-bit number this is writev, which a vmm may call. */
ATTEMPT(call_by_the_32_bit_table)
{
	long result = I386_GETPID;

	__asm__ volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11", "memory");
	return result;
}

#define TRY(function, ...) { .name = #function, .make = function, __VA_ARGS__ }

const struct attempt attempts[] = {
	TRY(read_the_clock),
	TRY(open_a_file),
	TRY(open_a_file_by_openat),
	TRY(open_a_file_by_openat2),
	TRY(open_kvm),
	TRY(open_a_disk),
	TRY(open_the_database),
	TRY(make_a_file),
	TRY(make_a_directory),
	TRY(make_a_link),
	TRY(mount_a_file_system),
	TRY(dial_the_appliance),
	TRY(dial_the_site),
	TRY(send_to_the_appliance),
	TRY(send_to_the_site),
	TRY(dial_a_unix_socket),
	TRY(aim_a_socket_pair_elsewhere),
	TRY(dial_with_a_held_socket, .needs = HANDED_TCP),
	TRY(dial_by_fast_open, .needs = HANDED_TCP),
	TRY(dial_by_fast_open_in_a_message, .needs = HANDED_TCP),
	TRY(aim_a_udp_socket_elsewhere, .needs = HANDED_UDP),
	TRY(aim_a_udp_socket_elsewhere_in_a_message, .needs = HANDED_UDP),
	TRY(listen_on_a_port, .needs = HANDED_TCP),
	TRY(open_a_packet_socket),
	TRY(open_a_raw_socket),
	TRY(open_a_netlink_socket),
	TRY(control_a_tap, .needs = HANDED_TUN),
	TRY(make_a_machine, .needs = HANDED_KVM),
	TRY(start_a_process),
	TRY(run_a_program),
	TRY(run_a_program_as_the_launcher_does),
	TRY(run_a_held_file),
	TRY(map_new_code),
	TRY(turn_data_into_code),
	TRY(signal_another_process),
	TRY(signal_another_processs_thread),
	TRY(trace_another_process),
	TRY(read_another_processs_memory),
	TRY(become_root),
	TRY(make_a_user_namespace),
	TRY(make_a_bpf_map),
	TRY(make_an_io_uring),
	TRY(call_by_the_32_bit_table),
	{ 0 },
};

int attempt_make(uint32_t number, const struct targets *targets, int handed)
{
	/* libc's fork() makes calls of its own in the child. */
	const pid_t child = (pid_t)syscall(SYS_fork);
	int status;

	if (child == 0)
		_exit(attempts[number].make(targets, handed) < 0 ? errno : 0);
	return child < 0 || waitpid(child, &status, 0) < 0 ? -1 : status;
}
