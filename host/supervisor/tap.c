/*
 * tap.c - persistent TAPs, with tcx programs on both directions.
 * Runs in: supervisor.
 */
#include "tap.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "lib/file.h"
#include "lib/settings.h"
#include "lib/vmm_protocol.h"

#define OBJECT_PATH SYSTEM_DIR "/bpf/guest.bpf.o"
#define PIN_PATH "/sys/fs/bpf/guest_drop_all"

static int program_fd, control_fd;

static int pin_program(struct error *err)
{
	struct bpf_object *object = bpf_object__open_file(OBJECT_PATH, NULL);
	struct bpf_program *program = object ? bpf_object__next_program(object, NULL) : NULL;
	int result = 0;

	if (!program || bpf_object__load(object) < 0 || bpf_program__pin(program, PIN_PATH) < 0)
		result = fail_errno(err, "load " OBJECT_PATH);
	bpf_object__close(object);
	return result;
}

int tap_setup(struct error *err)
{
	if (access(PIN_PATH, F_OK) < 0 && pin_program(err) < 0)
		return -1;
	program_fd = bpf_obj_get(PIN_PATH);
	if (program_fd < 0)
		return fail_errno(err, "open " PIN_PATH);
	control_fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	return control_fd < 0 ? fail_errno(err, "open a socket") : 0;
}

static int attach(int index, enum bpf_attach_type direction)
{
	return bpf_prog_attach_opts(program_fd, index, direction, NULL) < 0 && errno != EEXIST ? -1
											       : 0;
}

/* Going up is the last step, so an interface that is up has had all the others. */
static int bring_up(int fd, struct ifreq *request, struct error *err)
{
	AUTO_FREE char *no_ipv6 =
		xasprintf("/proc/sys/net/ipv6/conf/%s/disable_ipv6", request->ifr_name);
	const int header_len = VMM_NET_HEADER_LEN;

	if (file_set(AT_FDCWD, no_ipv6, err, "1") < 0)
		return -1;
	if (ioctl(fd, TUNSETPERSIST, 1UL) < 0 || ioctl(fd, TUNSETVNETHDRSZ, &header_len) < 0 ||
	    ioctl(fd, TUNSETOFFLOAD, (unsigned long)(TUN_F_CSUM | TUN_F_TSO4)) < 0 ||
	    ioctl(control_fd, SIOCGIFINDEX, request) < 0)
		return fail_errno(err, "configure %s", request->ifr_name);
	if (attach(request->ifr_ifindex, BPF_TCX_INGRESS) < 0 ||
	    attach(request->ifr_ifindex, BPF_TCX_EGRESS) < 0)
		return fail_errno(err, "attach the program to %s", request->ifr_name);
	request->ifr_flags = IFF_UP | IFF_NOARP;
	if (ioctl(control_fd, SIOCSIFFLAGS, request) < 0)
		return fail_errno(err, "bring up %s", request->ifr_name);
	return 0;
}

int tap_open(uint32_t slot, struct error *err)
{
	AUTO_FD int fd = open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC);
	struct ifreq request = { .ifr_flags = IFF_TAP | IFF_NO_PI | IFF_VNET_HDR };

	snprintf(request.ifr_name, sizeof(request.ifr_name), "rd%u", slot);
	if (fd < 0 || ioctl(fd, TUNSETIFF, &request) < 0 ||
	    ioctl(control_fd, SIOCGIFFLAGS, &request) < 0)
		return fail_errno(err, "open the TAP %s", request.ifr_name);
	if (!(request.ifr_flags & IFF_UP) && bring_up(fd, &request, err) < 0)
		return -1;
	return take_fd(&fd);
}
