/*
 * proxy_route.c - a packet that the program marks is local whatever its address, so a transparent
 * listener sees where the guest meant it to go. Answers are routed to an interface that carries
 * nothing: its program sends each on to the guest's TAP.
 * Runs in: supervisor.
 */
#include "proxy_route.h"

#include <net/if.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include "datapath.h"
#include "lib/netlink.h"
#include "tap.h"

#define TABLE 100
#define RULE_PRIORITY 100
#define BACKLOG 4096

int proxy_route_setup(struct error *err)
{
	const int ifindex = tap_make_proxy_link(err);
	const struct netlink_entry marked = {
		.rule = { .family = AF_INET, .table = TABLE, .action = FR_ACT_TO_TBL },
		.attributes = { { FRA_FWMARK, 1, { PROXY_MARK } },
				{ FRA_PRIORITY, 1, { RULE_PRIORITY } } },
	};
	const struct netlink_entry all_is_local = {
		.route = { .rtm_family = AF_INET,
			   .rtm_table = TABLE,
			   .rtm_protocol = RTPROT_STATIC,
			   .rtm_scope = RT_SCOPE_HOST,
			   .rtm_type = RTN_LOCAL },
		.attributes = { { RTA_DST, 1, { 0 } }, { RTA_OIF, 1, { if_nametoindex("lo") } } },
	};
	const struct netlink_entry to_guests = {
		.route = { .rtm_family = AF_INET,
			   .rtm_dst_len = INNER_PREFIX_LEN,
			   .rtm_table = RT_TABLE_MAIN,
			   .rtm_protocol = RTPROT_STATIC,
			   .rtm_scope = RT_SCOPE_LINK,
			   .rtm_type = RTN_UNICAST },
		.attributes = { { RTA_DST, 1, { htonl(INNER_NETWORK) } },
				{ RTA_OIF, 1, { (uint32_t)ifindex } } },
	};

	if (ifindex < 0)
		return -1;
	if (netlink_add(RTM_NEWROUTE, &all_is_local) < 0 ||
	    netlink_add(RTM_NEWROUTE, &to_guests) < 0 || netlink_add(RTM_NEWRULE, &marked) < 0)
		return fail_errno(err, "add the routes of the proxy");
	return 0;
}

int proxy_route_listen(uint32_t team_number, int type, struct error *err)
{
	AUTO_FD int fd = socket(AF_INET, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	const struct sockaddr_in address = { .sin_family = AF_INET,
					     .sin_port = htons(LISTENER_PORT),
					     .sin_addr = {
						     htonl(LISTENER_NETWORK + team_number) } };
	const int on = 1;

	if (fd < 0 || setsockopt(fd, IPPROTO_IP, IP_TRANSPARENT, &on, sizeof(on)) < 0 ||
	    (type == SOCK_STREAM &&
	     setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0) ||
	    bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
	    (type == SOCK_STREAM && listen(fd, BACKLOG) < 0))
		return fail_errno(err, "open a listener for the team's proxy");
	return take_fd(&fd);
}
