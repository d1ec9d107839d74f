/*
 * netlink.c - one request to the kernel's routing, and its answer.
 */
#include "lib/netlink.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "lib/buf.h"

int netlink_add(uint16_t type, const struct netlink_entry *entry)
{
	AUTO_FD int sock = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	AUTO_BUF struct buf request = { 0 };
	const struct nlmsghdr header = {
		.nlmsg_type = type,
		.nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | NLM_F_CREATE | NLM_F_EXCL,
	};
	struct {
		struct nlmsghdr header;
		struct nlmsgerr outcome;
	} reply;

	buf_add(&request, &header, sizeof(header));
	buf_add(&request, &entry->route, sizeof(entry->route));
	for (size_t i = 0; i < ARRAY_LEN(entry->attributes); i++) {
		const struct netlink_attribute *attribute = &entry->attributes[i];
		const size_t len = attribute->words * sizeof(uint32_t);

		buf_u16(&request, (uint16_t)RTA_LENGTH(len));
		buf_u16(&request, attribute->type);
		buf_add(&request, attribute->value, len);
	}
	memcpy(request.data, &(uint32_t){ (uint32_t)request.len }, sizeof(header.nlmsg_len));
	if (sock < 0 || send(sock, request.data, request.len, 0) < 0 ||
	    recv(sock, &reply, sizeof(reply), 0) != sizeof(reply))
		return -1;
	errno = -reply.outcome.error;
	return errno == 0 || errno == EEXIST ? 0 : -1;
}
