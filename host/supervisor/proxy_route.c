/*
 * proxy_route.c - a packet that the program marks is local whatever its address, so a transparent
 * listener sees where the guest meant it to go. Answers are routed to an interface that carries
 * nothing: its program sends each on to the guest's TAP.
 * Runs in: supervisor.
 */
#include "proxy_route.h"

#include <errno.h>
#include <linux/fib_rules.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include "datapath.h"
#include "tap.h"

#define TABLE 100
#define RULE_PRIORITY 100
#define BACKLOG 4096

struct attribute {
	struct rtattr header;
	uint32_t value;
};

#define ATTRIBUTE(type, value) { { sizeof(struct attribute), type }, value }

struct request {
	struct nlmsghdr header;
	union {
		struct rtmsg route;
		struct fib_rule_hdr rule;
	};
	struct attribute attributes[2];
};

static int create(uint16_t type, struct request request, struct error *err)
{
	AUTO_FD int sock = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	struct {
		struct nlmsghdr header;
		struct nlmsgerr outcome;
	} reply;

	request.header = (struct nlmsghdr){
		.nlmsg_len = sizeof(request),
		.nlmsg_type = type,
		.nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | NLM_F_CREATE | NLM_F_EXCL,
	};
	if (sock >= 0 && send(sock, &request, sizeof(request), 0) == sizeof(request) &&
	    recv(sock, &reply, sizeof(reply), 0) == sizeof(reply)) {
		errno = -reply.outcome.error;
		if (errno == 0 || errno == EEXIST)
			return 0;
	}
	return fail_errno(err, "add a %s for the proxy", type == RTM_NEWRULE ? "rule" : "route");
}

int proxy_route_setup(struct error *err)
{
	const int ifindex = tap_make_proxy_link(err);
	const struct request marked = {
		.rule = { .family = AF_INET, .table = TABLE, .action = FR_ACT_TO_TBL },
		.attributes = { ATTRIBUTE(FRA_FWMARK, PROXY_MARK),
				ATTRIBUTE(FRA_PRIORITY, RULE_PRIORITY) },
	};
	const struct request all_is_local = {
		.route = { .rtm_family = AF_INET,
			   .rtm_table = TABLE,
			   .rtm_protocol = RTPROT_STATIC,
			   .rtm_scope = RT_SCOPE_HOST,
			   .rtm_type = RTN_LOCAL },
		.attributes = { ATTRIBUTE(RTA_DST, 0), ATTRIBUTE(RTA_OIF, if_nametoindex("lo")) },
	};
	const struct request to_guests = {
		.route = { .rtm_family = AF_INET,
			   .rtm_dst_len = INNER_PREFIX_LEN,
			   .rtm_table = RT_TABLE_MAIN,
			   .rtm_protocol = RTPROT_STATIC,
			   .rtm_scope = RT_SCOPE_LINK,
			   .rtm_type = RTN_UNICAST },
		.attributes = { ATTRIBUTE(RTA_DST, htonl(INNER_NETWORK)),
				ATTRIBUTE(RTA_OIF, (uint32_t)ifindex) },
	};

	if (ifindex < 0 || create(RTM_NEWROUTE, all_is_local, err) < 0 ||
	    create(RTM_NEWROUTE, to_guests, err) < 0)
		return -1;
	return create(RTM_NEWRULE, marked, err);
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
