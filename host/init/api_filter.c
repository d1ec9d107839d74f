/*
 * api_filter.c - api's allow list, beyond what jail_filter.c gives every program.
 * Nothing here opens a file, dials out or starts a process. A send may name no address and may not
 * use TCP Fast Open, by which a socket could dial with no connect().
 */
#include "api_filter.h"

#include <errno.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include "lib/jail.h"

static const struct jail_rule rules[] = {
	{ .call = "epoll_create1" }, /* a loop per worker */
	{ .call = "epoll_ctl" }, /* watching connections */
	{ .call = "epoll_pwait" }, /* waiting for them */
	{ .call = "accept4" }, /* clients, on the listeners that init holds */
	{ "setsockopt", JAIL_ARG_IS(1, IPPROTO_TCP) }, /* no delay, keep-alive times */
	{ "setsockopt", JAIL_ARG_IS(1, SOL_SOCKET) }, /* keep-alive, buffer sizes */
	{ .call = "read" }, /* clients and guest streams */
	{ .call = "recvfrom" }, /* the same, with flags */
	{ "sendto", JAIL_ARG_IS(5, 0) }, /* writing without SIGPIPE */
	{ .call = "shutdown" }, /* passing on a half-close */
	{ "socketpair", JAIL_ARG_IS(0, AF_UNIX) }, /* a connection through a gate */
	{ "sendmsg", JAIL_ARG_LACKS(2, MSG_FASTOPEN) }, /* requests; streams through a gate */
	{ .call = "recvmsg" }, /* its replies, and the gates of sandboxes */
	{ .call = "getrandom" }, /* TLS, and Jansson's hash seed */
	{ .call = "getpid" }, /* OpenSSL notices forks by it */
	{ .call = "getuid" }, /* OpenSSL asks whether it is set-user-ID */
	{ .call = "geteuid" }, /* likewise */
	{ .call = "getgid" }, /* likewise */
	{ .call = "getegid" }, /* likewise */
	{ .call = "sched_getaffinity" }, /* choosing the number of workers */
	{ .call = "membarrier" }, /* musl, as the first thread starts */
	{ .call = "open", .refuse_with = ENOENT }, /* libraries look for optional files */
	{ .call = "openat", .refuse_with = ENOENT }, /* likewise */
};

int api_filter_compile(struct buf *filter, struct error *err)
{
	return jail_compile(rules, ARRAY_LEN(rules), true, filter, err);
}
