/*
 * drivers.c - hands the modaliases in sysfs to modprobe, in rounds, until no new one appears.
 * Trusts: no uevent. One is only a reason to look at sysfs again, so a lost or forged one is
 * harmless.
 */
#include "drivers.h"

#include <errno.h>
#include <glob.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <string.h>
#include <sys/socket.h>

#include "child.h"
#include "lib/conf.h"
#include "lib/file.h"
#include "lib/log.h"
#include "lib/loop.h"

#define GATHER_MS 50 /* devices come in bursts */

/* No device announces these. crc32c_generic is for XFS, and BusyBox knows no soft dependencies. */
static const char *const fixed_modules[] = { "crc32c_generic", "xfs", "tun", "evdev" };

static const struct {
	const char *cpu_flag, *module;
} kvm_modules[] = { { " vmx ", "kvm_intel" }, { " svm ", "kvm_amd" } };

static struct {
	char **names; /* modules and aliases; those before `offered` have been to modprobe */
	size_t count, offered;
	const char *kvm_module;
	struct child modprobe;
	struct watch uevents;
	struct timer gather;
	void (*settled)(void);
	int log_fd;
} drivers;

static void want(const char *name)
{
	for (size_t i = 0; i < drivers.count; i++)
		if (strcmp(drivers.names[i], name) == 0)
			return;
	drivers.names = xreallocarray(drivers.names, drivers.count + 1, sizeof(char *));
	drivers.names[drivers.count++] = xstrdup(name);
}

static void want_aliases(void)
{
	glob_t found = { 0 };

	glob("/sys/bus/*/devices/*/modalias", GLOB_NOSORT, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		AUTO_BUF struct buf alias = { 0 };
		struct error err;

		if (file_read(AT_FDCWD, found.gl_pathv[i], 4 * KIB, &alias, &err) == 0 &&
		    strchr((char *)alias.data, ':'))
			want(conf_trim((char *)alias.data));
	}
	globfree(&found);
}

/* By flag, because BusyBox cuts the processor's long alias short. */
static void want_kvm(void)
{
	AUTO_BUF struct buf cpus = { 0 };
	struct error err;

	if (file_read(AT_FDCWD, "/proc/cpuinfo", 64 * MIB, &cpus, &err) < 0) {
		log_line("%s", err.text);
		return;
	}
	for (size_t i = 0; i < ARRAY_LEN(kvm_modules); i++)
		if (strstr((char *)cpus.data, kvm_modules[i].cpu_flag))
			drivers.kvm_module = kvm_modules[i].module;
	if (drivers.kvm_module)
		want(drivers.kvm_module);
}

static int start_modprobe(struct error *err)
{
	char *const command[] = { ARG("/sbin/modprobe"), ARG("-aq"), ARG("--") };
	const size_t fresh = drivers.count - drivers.offered;
	AUTO_FREE char **argv = xcalloc(ARRAY_LEN(command) + fresh + 1, sizeof(char *));
	const struct launch launch = { .argv = argv,
				       .fds = { -1, -1, drivers.log_fd },
				       .fd_count = 3 };

	memcpy(argv, command, sizeof(command));
	memcpy(argv + ARRAY_LEN(command), drivers.names + drivers.offered, fresh * sizeof(char *));
	if (child_start(&drivers.modprobe, &launch, err) < 0)
		return fail_wrap(err, "load drivers");
	drivers.offered = drivers.count;
	return 0;
}

static void next_round(UNUSED struct timer *timer)
{
	struct error err;

	if (drivers.modprobe.pid)
		return;
	want_aliases();
	if (drivers.offered == drivers.count)
		drivers.settled();
	else if (start_modprobe(&err) < 0)
		log_line("%s", err.text);
}

/* Its status says nothing: most devices need no module. */
static void on_modprobe_end(UNUSED struct child *child, UNUSED int wait_status)
{
	timer_start(&drivers.gather, 0, next_round);
}

static void on_uevent(struct watch *watch, UNUSED uint32_t events)
{
	char ignored;

	while (recv(watch->fd, &ignored, sizeof(ignored), 0) >= 0)
		continue;
	if (!timer_active(&drivers.gather))
		timer_start(&drivers.gather, GATHER_MS, next_round);
}

#define WORD(a, b, c, d) ((a) << 24 | (b) << 16 | (c) << 8 | (d))

/* Every VM and TAP makes uevents too. The filter keeps init asleep through those. */
static int open_uevents(struct error *err)
{
	struct sock_filter added_hardware[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, WORD('a', 'd', 'd', '@'), 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, sizeof("add@/devices/") - 1),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, WORD('v', 'i', 'r', 't'), 1, 0),
		BPF_STMT(BPF_RET | BPF_K, 1),
		BPF_STMT(BPF_RET | BPF_K, 0),
	};
	const struct sock_fprog filter = { ARRAY_LEN(added_hardware), added_hardware };
	const struct sockaddr_nl kernel_group = { .nl_family = AF_NETLINK, .nl_groups = 1 };
	AUTO_FD int sock = socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC,
				  NETLINK_KOBJECT_UEVENT);

	if (sock < 0 ||
	    setsockopt(sock, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof(filter)) < 0 ||
	    bind(sock, (const struct sockaddr *)&kernel_group, sizeof(kernel_group)) < 0)
		return fail_errno(err, "listen for new devices");
	return watch_start(&drivers.uevents, take_fd(&sock), EPOLLIN, on_uevent, err);
}

int drivers_open(int log_fd, void (*settled)(void), struct error *err)
{
	drivers.log_fd = log_fd;
	drivers.settled = settled;
	drivers.modprobe.ended = on_modprobe_end;
	if (open_uevents(err) < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_LEN(fixed_modules); i++)
		want(fixed_modules[i]);
	want_kvm();
	timer_start(&drivers.gather, 0, next_round);
	return 0;
}

int drivers_check_kvm(struct error *err)
{
	if (!drivers.kvm_module)
		return fail(
			err, ERR_UNSUPPORTED,
			"the processor offers neither VT-x nor AMD-V; turn it on in the firmware, "
			"or turn on nested virtualization if this is a virtual machine");
	if (access("/dev/kvm", R_OK | W_OK) < 0)
		return fail(err, ERR_UNSUPPORTED,
			    "the driver %s did not load; the firmware may have virtualization off",
			    drivers.kvm_module);
	return 0;
}
