/*
 * network.c - links, DHCP clients and listeners. init itself reads nothing from the network.
 */
#include "network.h"

#include <glob.h>
#include <net/if.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "lib/file.h"
#include "lib/settings.h"
#include "service.h"

struct uplink {
	char interface[IFNAMSIZ];
	char service_name[IFNAMSIZ + 16];
	struct service service;
	struct uplink *next;
};

static struct uplink *uplinks;
static int report_fd = -1;

static int bring_up(const char *interface, struct error *err)
{
	AUTO_FD int sock = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	AUTO_FREE char *ipv6 = xasprintf("/proc/sys/net/ipv6/conf/%s/disable_ipv6", interface);
	struct ifreq request = { 0 };

	TEXT_COPY(request.ifr_name, interface);
	if (sock < 0 || ioctl(sock, SIOCGIFFLAGS, &request) < 0)
		return fail_errno(err, "find %s", interface);
	request.ifr_flags |= IFF_UP;
	if (ioctl(sock, SIOCSIFFLAGS, &request) < 0)
		return fail_errno(err, "bring up %s", interface);
	return file_set(AT_FDCWD, ipv6, err, "0");
}

static int launch_dhcp(struct service *service, struct error *err)
{
	struct uplink *uplink = CONTAINER_OF(service, struct uplink, service);
	/* Its standard error tells of every packet; the script reports what matters. */
	const struct launch launch = {
		.argv = (char *const[]){ ARG("/bin/busybox"), ARG("udhcpc"), ARG("-f"), ARG("-A5"),
					 ARG("-s" SYSTEM_DIR "/dhcp-event"), ARG("-i"),
					 uplink->interface, NULL },
		.fds = { -1, report_fd, -1 },
		.fd_count = 3,
	};

	if (!if_nametoindex(uplink->interface))
		return fail(err, ERR_NOT_FOUND, "%s has gone", uplink->interface);
	return bring_up(uplink->interface, err) < 0 ? -1
						    : child_start(&service->child, &launch, err);
}

static struct uplink *find_or_add(const char *interface)
{
	struct uplink *uplink;

	for (uplink = uplinks; uplink; uplink = uplink->next)
		if (strcmp(uplink->interface, interface) == 0)
			return uplink;
	uplink = xcalloc(1, sizeof(*uplink));
	TEXT_COPY(uplink->interface, interface);
	snprintf(uplink->service_name, sizeof(uplink->service_name), "DHCP on %s",
		 uplink->interface);
	uplink->service = (struct service){ .name = uplink->service_name, .launch = launch_dhcp };
	uplink->next = uplinks;
	uplinks = uplink;
	return uplink;
}

void network_scan(void)
{
	glob_t found = { 0 };

	/* Only hardware has a `device`: the loopback interface and TAPs do not. */
	glob("/sys/class/net/*/device", 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		char *path = found.gl_pathv[i];

		*strrchr(path, '/') = '\0';
		service_start(&find_or_add(strrchr(path, '/') + 1)->service);
	}
	globfree(&found);
}

int network_open(int log_fd, struct error *err)
{
	report_fd = log_fd;
	if (sethostname("redoubt", strlen("redoubt")) < 0)
		return fail_errno(err, "set the host name");
	return bring_up("lo", err);
}

int network_listen(uint16_t port, struct error *err)
{
	AUTO_FD int sock = socket(AF_INET6, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	const struct sockaddr_in6 any = { .sin6_family = AF_INET6, .sin6_port = htons(port) };
	const int off = 0, backlog = 4096;

	if (sock < 0 || setsockopt(sock, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof(off)) < 0 ||
	    bind(sock, (const struct sockaddr *)&any, sizeof(any)) < 0 || listen(sock, backlog) < 0)
		return fail_errno(err, "listen on port %u", port);
	return take_fd(&sock);
}
