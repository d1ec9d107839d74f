/*
 * egress_filter.c - the allow list of `egress`, beyond what jail_filter.c gives every program. It
 * is in the host's network, so it gets only the sockets that the cgroup programs judge: IPv4 TCP
 * and UDP, which it cannot bind or listen on.
 */
#include "egress_filter.h"

#include <errno.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include "lib/jail.h"

static const struct jail_rule rules[] = {
	{ .call = "epoll_create1" }, /* its loop */
	{ .call = "epoll_ctl" }, /* watching connections */
	{ .call = "epoll_pwait" }, /* waiting for them */
	{ .call = "accept4" }, /* guests, on the team's listener */
	{ .call = "getsockname" }, /* where a guest meant to connect */
	{ .call = "getpeername" }, /* which guest it is */
	{ "socket", JAIL_ARG_IS(0, AF_INET), .zero_arg = 2 }, /* servers and resolvers */
	{ .call = "connect" }, /* likewise */
	{ "getsockopt", JAIL_ARG_IS(1, SOL_SOCKET) }, /* how a connect ended */
	{ "setsockopt",
	  JAIL_ARG_IS(1, IPPROTO_TCP) }, /* no delay, segment size, keep-alive times */
	{ "setsockopt", JAIL_ARG_IS(1, SOL_SOCKET) }, /* keep-alive, closing with a reset */
	{ .call = "read" }, /* both sides of a connection */
	{ .call = "pread64" }, /* the public roots */
	{ .call = "recvfrom" }, /* queries, answers, and peeking */
	{ .call = "sendto" }, /* answers, and writing without SIGPIPE */
	{ .call = "shutdown" }, /* passing on a half-close */
	{ .call = "sendmsg" }, /* records for the supervisor */
	{ .call = "recvmsg" }, /* its orders */
	{ .call = "getrandom" }, /* TLS, and queries' identifiers */
	{ .call = "getpid" }, /* OpenSSL notices forks by it */
	{ .call = "getuid" }, /* OpenSSL asks whether it is set-user-ID */
	{ .call = "geteuid" }, /* likewise */
	{ .call = "getgid" }, /* likewise */
	{ .call = "getegid" }, /* likewise */
	{ .call = "open", .refuse_with = ENOENT }, /* libraries look for optional files */
	{ .call = "openat", .refuse_with = ENOENT }, /* likewise */
};

int egress_filter_compile(struct buf *filter, struct error *err)
{
	return jail_compile(rules, ARRAY_LEN(rules), true, filter, err);
}
