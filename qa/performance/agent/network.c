/*
 * network.c - a guest's address, and a server that sends and takes bytes as fast as it can.
 */
#include "network.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <net/route.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#define PORT 19
#define CHUNK MIB

static void set_address(struct sockaddr *out, const char *text)
{
	struct sockaddr_in address = { .sin_family = AF_INET };

	inet_pton(AF_INET, text, &address.sin_addr);
	memcpy(out, &address, sizeof(address));
}

int network_configure(struct error *err)
{
	AUTO_FD int sock = socket(AF_INET, SOCK_DGRAM, 0);
	struct ifreq address = { .ifr_name = "eth0" }, flags = address;
	struct rtentry route = { .rt_flags = RTF_UP | RTF_GATEWAY };

	if (ioctl(sock, SIOCGIFFLAGS, &flags) < 0)
		return 0;
	flags.ifr_flags |= IFF_UP;
	set_address(&address.ifr_addr, "198.51.100.2");
	set_address(&route.rt_dst, "0.0.0.0");
	set_address(&route.rt_genmask, "0.0.0.0");
	set_address(&route.rt_gateway, "198.51.100.1");
	if (ioctl(sock, SIOCSIFADDR, &address) < 0 || ioctl(sock, SIOCSIFFLAGS, &flags) < 0 ||
	    ioctl(sock, SIOCADDRT, &route) < 0)
		return fail_errno(err, "configure eth0");
	return 0;
}

/* Neither way copies, so that the server takes little of the one CPU. */
static void serve_one(int client, int zeros)
{
	char line[32] = { 0 };
	bool is_get;
	size_t left;

	for (size_t len = 0; !strchr(line, '\n'); len++)
		if (len == sizeof(line) - 1 || read(client, line + len, 1) != 1)
			return;
	is_get = strncmp(line, "get ", 4) == 0;
	for (left = strtoul(line + 4, NULL, 10); left;) {
		ssize_t len = is_get ? sendfile(client, zeros, &(off_t){ 0 }, MIN(left, CHUNK))
				     : recv(client, NULL, MIN(left, CHUNK), MSG_TRUNC);

		if (len <= 0)
			return;
		left -= (size_t)len;
	}
	if (!is_get)
		dprintf(client, "ok\n");
}

static int make_tap(struct error *err)
{
	AUTO_FD int tap = open("/dev/net/tun", O_RDWR);
	struct ifreq request = { .ifr_name = "peer", .ifr_flags = IFF_TAP | IFF_NO_PI };

	if (ioctl(tap, TUNSETIFF, &request) < 0 || ioctl(tap, TUNSETPERSIST, 1) < 0)
		return fail_errno(err, "make a TAP");
	return 0;
}

int network_serve(struct error *err)
{
	const struct sockaddr_in any = { .sin_family = AF_INET, .sin_port = htons(PORT) };
	AUTO_FD int listener = socket(AF_INET, SOCK_STREAM, 0);
	AUTO_FD int zeros = memfd_create("zeros", 0);
	AUTO_FREE char *chunk = xcalloc(CHUNK, 1);

	if (listener < 0 || write(zeros, chunk, CHUNK) != CHUNK ||
	    bind(listener, (const struct sockaddr *)&any, sizeof(any)) < 0 ||
	    listen(listener, 8) < 0)
		return fail_errno(err, "start the server");
	if (make_tap(err) < 0)
		return -1;
	for (;;) {
		AUTO_FD int client = accept(listener, NULL, NULL);

		if (client < 0)
			return fail_errno(err, "accept a client");
		serve_one(client, zeros);
	}
}
