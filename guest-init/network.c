/*
 * network.c - brings up the loopback and eth0, with a default route.
 */
#include "network.h"

#include <net/if.h>
#include <net/route.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "lib/file.h"

static struct sockaddr address_of(uint32_t host_order)
{
	const struct sockaddr_in v4 = { .sin_family = AF_INET, .sin_addr = { htonl(host_order) } };
	struct sockaddr address;

	memcpy(&address, &v4, sizeof(address));
	return address;
}

static int bring_up(int fd, const char *name)
{
	struct ifreq request = { 0 };

	TEXT_COPY(request.ifr_name, name);
	if (ioctl(fd, SIOCGIFFLAGS, &request) < 0)
		return -1;
	request.ifr_flags |= IFF_UP;
	return ioctl(fd, SIOCSIFFLAGS, &request);
}

int network_configure(struct error *err)
{
	AUTO_FD int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ifreq address = { .ifr_name = "eth0", .ifr_addr = address_of(NETWORK_ADDRESS) };
	struct ifreq mask = { .ifr_name = "eth0", .ifr_netmask = address_of(NETWORK_MASK) };
	struct rtentry route = {
		.rt_dst = address_of(INADDR_ANY),
		.rt_genmask = address_of(INADDR_ANY),
		.rt_gateway = address_of(NETWORK_GATEWAY),
		.rt_flags = RTF_UP | RTF_GATEWAY,
	};

	if (fd < 0 || bring_up(fd, "lo") < 0)
		return fail_errno(err, "bring up the loopback");
	/* IPv6 leads nowhere: let connections fail at once, and let no solicitation wake us. */
	if (file_set(AT_FDCWD, "/proc/sys/net/ipv6/conf/eth0/disable_ipv6", err, "1") < 0)
		return -1;
	/* A path that drops large packets, and the errors about them, must not stall a transfer. */
	if (file_set(AT_FDCWD, "/proc/sys/net/ipv4/tcp_mtu_probing", err, "1") < 0)
		return -1;
	if (ioctl(fd, SIOCSIFADDR, &address) < 0 || ioctl(fd, SIOCSIFNETMASK, &mask) < 0 ||
	    bring_up(fd, "eth0") < 0 || ioctl(fd, SIOCADDRT, &route) < 0)
		return fail_errno(err, "configure eth0");
	return 0;
}
