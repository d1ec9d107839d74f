/*
 * network.c - links, DHCP and NTP clients, and listeners. init itself reads nothing from the
 * network.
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
#include "lib/jail.h"
#include "lib/leg.h"
#include "lib/log.h"
#include "lib/netlink.h"
#include "service.h"

#define MANAGEMENT_TABLE 200 /* dhcp-event fills it */
#define MANAGEMENT_RULE_PRIORITY 200

struct uplink {
	char interface[IFNAMSIZ];
	char service_name[IFNAMSIZ + 16];
	struct service service;
	struct uplink *next;
};

static struct uplink *uplinks;
static int report_fd = -1;
static const struct settings *settings;
static int listeners[2];
static size_t listener_count;

/* Those that the settings name are made one after the other, once management has a card. */
static struct {
	struct leg all[LEG_COUNT];
	bool are_found;
	size_t next;
	struct child maker;
	struct error reported;
} legs;

static bool has_egress_leg(void)
{
	return *settings->legs[LEG_EGRESS].interface;
}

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

static void start_dhcp_everywhere(void)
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

static int confine(int listener, const char *device, struct error *err)
{
	if (setsockopt(listener, SOL_SOCKET, SO_BINDTODEVICE, device, (socklen_t)strlen(device)) <
	    0)
		return fail_errno(err, "keep the API to %s", device);
	return 0;
}

static int finish_leg(size_t index, struct error *err)
{
	const char *device = legs.all[index].device;

	for (size_t i = 0; index == LEG_MANAGEMENT && has_egress_leg() && i < listener_count; i++)
		if (confine(listeners[i], device, err) < 0)
			return -1;
	if (*settings->legs[index].address)
		return bring_up(device, err);
	service_start(&find_or_add(device)->service);
	return 0;
}

static int make_leg(size_t index, struct error *err)
{
	const struct leg_settings *wanted = &settings->legs[index];
	struct leg *leg = &legs.all[index];
	AUTO_FREE char *vlan = xasprintf("%u", wanted->vlan);
	const char *mode = strcasecmp(wanted->bond, "lacp") == 0 ? "802.3ad" : "active-backup";
	const struct launch launch = {
		.argv = (char *const[]){ ARG(SYSTEM_DIR "/link-up"), leg->device, leg->base,
					 leg->members, ARG(mode), vlan, ARG(wanted->address),
					 ARG(wanted->gateway), NULL },
		.fds = { -1, report_fd, report_fd },
		.fd_count = 3,
	};

	return *leg->device ? child_start(&legs.maker, &launch, err) : 0;
}

static void on_leg_made(UNUSED struct child *child, int wait_status)
{
	struct error err;

	if (wait_status != 0)
		log_line("the %s network is not set up", settings_leg_name(legs.next));
	else if (finish_leg(legs.next, &err) < 0)
		log_line("%s", err.text);
	legs.next++;
	if (legs.next < LEG_COUNT && make_leg(legs.next, &err) < 0)
		log_line("%s", err.text);
}

static int write_file(const char *path, const struct buf *content, struct error *err)
{
	AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	if (fd < 0 || fd_write(fd, content->data, content->len) < 0)
		return fail_errno(err, "write %s", path);
	return 0;
}

/*
 * The appliance's own programs look in the management table first, for all but the sandboxes'
 * addresses. The proxies, like the sandboxes, have only the main table.
 */
static int separate_legs(struct error *err)
{
	const struct netlink_entry own_programs = {
		.rule = { .family = AF_INET, .table = MANAGEMENT_TABLE, .action = FR_ACT_TO_TBL },
		.attributes = { { FRA_UID_RANGE, 2, { 0, JAIL_UID_VOLUME_FIRST - 1 } },
				{ FRA_PRIORITY, 1, { MANAGEMENT_RULE_PRIORITY } } },
	};
	const struct netlink_entry not_for_sandboxes = {
		.route = { .rtm_family = AF_INET,
			   .rtm_dst_len = 4,
			   .rtm_table = MANAGEMENT_TABLE,
			   .rtm_protocol = RTPROT_STATIC,
			   .rtm_type = RTN_THROW },
		.attributes = { { RTA_DST, 1, { htonl(240U << 24) } }, { RTA_PRIORITY, 1, { 0 } } },
	};
	AUTO_BUF struct buf name = { 0 };

	if (netlink_add(RTM_NEWROUTE, &not_for_sandboxes) < 0 ||
	    netlink_add(RTM_NEWRULE, &own_programs) < 0)
		return fail_errno(err, "give the management network routes of its own");
	buf_printf(&name, "%s", legs.all[LEG_EGRESS].device);
	return write_file(EGRESS_DEVICE_FILE, &name, err);
}

static int start_legs(struct error *err)
{
	if (legs_resolve(settings, "/sys/class/net", legs.all, err) < 0) {
		if (err->kind != ERR_NOT_FOUND || !*legs.all[LEG_MANAGEMENT].device)
			return -1;
		log_line("warning: %s", err->text);
	}
	legs.are_found = true;
	legs.maker.ended = on_leg_made;
	return has_egress_leg() && separate_legs(err) < 0 ? -1 : make_leg(LEG_MANAGEMENT, err);
}

void network_scan(void)
{
	struct error err;

	if (!settings || legs.are_found)
		return;
	if (!*settings->legs[LEG_MANAGEMENT].interface) {
		start_dhcp_everywhere();
	} else if (start_legs(&err) < 0 && strcmp(err.text, legs.reported.text) != 0) {
		log_line("there is no network: %s", err.text);
		legs_show_hardware("/sys/class/net");
		legs.reported = err;
	}
}

/* With these there, dhcp-event takes none from a lease. */
static int name_resolvers(struct error *err)
{
	AUTO_FREE char *copy = xstrdup(settings->dns);
	AUTO_BUF struct buf list = { 0 }, lines = { 0 };
	char *rest = NULL;

	for (const char *word = strtok_r(copy, SETTINGS_NAME_SEPARATORS, &rest); word;
	     word = strtok_r(NULL, SETTINGS_NAME_SEPARATORS, &rest)) {
		buf_printf(&list, "%s\n", word);
		buf_printf(&lines, "nameserver %s\n", word);
	}
	if (list.len && (write_file(RUN_DIR "/resolvers.configured", &list, err) < 0 ||
			 write_file("/run/resolv.conf", &lines, err) < 0))
		return -1;
	return 0;
}

static int launch_ntp(struct service *service, struct error *err)
{
	AUTO_FREE char *copy = xstrdup(settings->ntp);
	char *argv[4 + 2 * SETTINGS_SERVERS_MAX + 1] = { ARG("/bin/busybox"), ARG("ntpd"),
							 ARG("-n"),
							 ARG("-S" SYSTEM_DIR "/ntp-event") };
	char **next = argv + 4, *rest = NULL;

	for (char *server = strtok_r(copy, SETTINGS_NAME_SEPARATORS, &rest); server;
	     server = strtok_r(NULL, SETTINGS_NAME_SEPARATORS, &rest)) {
		*next++ = ARG("-p");
		*next++ = server;
	}
	unlink(SYNCHRONIZED_FILE);
	if (next == argv + 4)
		return fail(err, ERR_NOT_FOUND, "there is no time server");
	return child_start(&service->child,
			   &(struct launch){ .argv = argv, .fds = { -1, -1, -1 }, .fd_count = 3 },
			   err);
}

void network_start(const struct settings *given)
{
	static struct service ntp = { .name = "NTP", .launch = launch_ntp };
	struct error err;

	settings = given;
	if (name_resolvers(&err) < 0)
		log_line("%s", err.text);
	network_scan();
	service_start(&ntp);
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
	if (has_egress_leg() && confine(sock, "lo", err) < 0) /* until finish_leg() */
		return -1;
	if (listener_count < ARRAY_LEN(listeners))
		listeners[listener_count++] = sock;
	return take_fd(&sock);
}
