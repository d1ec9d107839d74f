/*
 * tap.c - persistent TAPs, each with its tcx program.
 * Runs in: supervisor.
 */
#include "tap.h"

#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "datapath.h"
#include "lib/file.h"
#include "lib/vmm_protocol.h"

#define PROXY_LINK_NAME "rdproxy"

static int control_fd;

int tap_setup(struct error *err)
{
	control_fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	return control_fd < 0 ? fail_errno(err, "open a socket") : 0;
}

static struct ifreq request_for(uint32_t slot)
{
	struct ifreq request = { 0 };

	snprintf(request.ifr_name, sizeof(request.ifr_name), "rd%u", slot);
	return request;
}

static int index_of(struct ifreq request, struct error *err)
{
	if (ioctl(control_fd, SIOCGIFINDEX, &request) < 0)
		return fail_errno(err, "find the TAP %s", request.ifr_name);
	return request.ifr_ifindex;
}

/* Going up is the last step, so an interface that is up has had all the others. */
static int bring_up(int fd, struct ifreq *request, enum datapath_program program, struct error *err)
{
	AUTO_FREE char *no_ipv6 =
		xasprintf("/proc/sys/net/ipv6/conf/%s/disable_ipv6", request->ifr_name);
	const int header_len = VMM_NET_HEADER_LEN, ifindex = index_of(*request, err);

	if (ifindex < 0 || file_set(AT_FDCWD, no_ipv6, err, "1") < 0)
		return -1;
	if (ioctl(fd, TUNSETPERSIST, 1UL) < 0 || ioctl(fd, TUNSETVNETHDRSZ, &header_len) < 0 ||
	    ioctl(fd, TUNSETOFFLOAD, (unsigned long)(TUN_F_CSUM | TUN_F_TSO4)) < 0)
		return fail_errno(err, "configure %s", request->ifr_name);
	if (datapath_attach(program, ifindex, err) < 0)
		return -1;
	request->ifr_flags = IFF_UP | IFF_NOARP;
	if (ioctl(control_fd, SIOCSIFFLAGS, request) < 0)
		return fail_errno(err, "bring up %s", request->ifr_name);
	return 0;
}

static int open_tap(struct ifreq request, enum datapath_program program, struct error *err)
{
	AUTO_FD int fd = open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC);

	request.ifr_flags = IFF_TAP | IFF_NO_PI | IFF_VNET_HDR;
	if (fd < 0 || ioctl(fd, TUNSETIFF, &request) < 0 ||
	    ioctl(control_fd, SIOCGIFFLAGS, &request) < 0)
		return fail_errno(err, "open the TAP %s", request.ifr_name);
	if (!(request.ifr_flags & IFF_UP) && bring_up(fd, &request, program, err) < 0)
		return -1;
	return take_fd(&fd);
}

int tap_open(uint32_t slot, struct error *err)
{
	return open_tap(request_for(slot), PROGRAM_FROM_GUEST, err);
}

int tap_index(uint32_t slot, struct error *err)
{
	return index_of(request_for(slot), err);
}

int tap_make_proxy_link(struct error *err)
{
	const struct ifreq request = { .ifr_name = PROXY_LINK_NAME };
	AUTO_FD int fd = open_tap(request, PROGRAM_FROM_PROXY, err);

	return fd < 0 ? -1 : index_of(request, err);
}
