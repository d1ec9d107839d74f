/*
 * courier.c - the jail of `cluster`. We hold both ends of its two sockets, so what is asked while
 * it restarts only waits.
 * Runs in: supervisor. Trusts: it with the network, but with no key of the vault.
 */
#include "node/courier.h"

#include <errno.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>

#include "cgroup.h"
#include "lib/file.h"
#include "lib/jail.h"
#include "lib/log.h"
#include "lib/loop.h"
#include "lib/message.h"
#include "lib/run.h"
#include "pull_jail.h"

#define CLUSTER_PATH "/usr/bin/cluster"
#define CGROUPS_DIR "/sys/fs/cgroup/cluster"
#define MEMORY_MAX_MIB 4096
#define THREADS_MAX 256
#define OPEN_FILES_MAX 65536
#define ORDERS_LEN (4 * MIB) /* room to dial every node at once */
#define RESTART_MS 1000
#define ETCD_PATIENCE_S 40
#define S3_PATIENCE_S 480 /* for all the tries of one object */

static const struct jail_rule rules[] = {
	{ .call = "epoll_create1" }, /* its loop */
	{ .call = "epoll_ctl" }, /* watching connections */
	{ .call = "epoll_pwait" }, /* waiting for them */
	{ .call = "poll" }, /* libcurl; resolvers */
	{ .call = "nanosleep" }, /* pausing between tries */
	{ .call = "accept4" }, /* other nodes */
	/* etcd, S3, other nodes and resolvers: TCP and UDP, which the cgroup programs judge. */
	{ "socket", JAIL_ARG_IS(0, AF_INET), .zero_arg = 2 },
	{ .call = "connect" }, /* likewise */
	{ "socket", JAIL_ARG_IS(0, AF_INET6), .refuse_with = EACCES }, /* libcurl tries it */
	/* The far ends of other nodes' sockets. Not of datagrams, which can be aimed elsewhere. */
	{ "socketpair", JAIL_ARG_LACKS(1, SOCK_DGRAM), .zero_arg = 2 },
	{ .call = "getsockname" }, /* libcurl describes a connection */
	{ .call = "getpeername" }, /* likewise */
	{ "getsockopt", JAIL_ARG_IS(1, SOL_SOCKET) }, /* a socket's type, and its error */
	{ "setsockopt", JAIL_ARG_IS(1, IPPROTO_TCP) }, /* no delay, keep-alive times */
	{ "setsockopt", JAIL_ARG_IS(1, SOL_SOCKET) }, /* keep-alive */
	{ .call = "fcntl" }, /* libcurl makes a socket non-blocking */
	{ .call = "dup" }, /* a socket that is to be told why a dial failed */
	{ .call = "dup2" }, /* replacing the resolvers */
	{ .call = "read" }, /* its setup, requests, and other nodes */
	{ .call = "recvfrom" }, /* streams and servers */
	{ .call = "sendto" }, /* likewise, without SIGPIPE */
	{ .call = "shutdown" }, /* passing on a half-close */
	{ .call = "sendmsg" }, /* messages, with their sockets */
	{ .call = "recvmsg" }, /* likewise */
	{ .call = "getrandom" }, /* TLS, nonces, Jansson's seed */
	{ .call = "getpid" }, /* OpenSSL notices forks by it */
	{ .call = "getuid" }, /* OpenSSL asks whether it is set-user-ID */
	{ .call = "geteuid" }, /* likewise */
	{ .call = "getgid" }, /* likewise */
	{ .call = "getegid" }, /* likewise */
	{ .call = "membarrier" }, /* musl, as the first thread starts */
	{ "eventfd2", .refuse_with = EACCES }, /* libcurl offers other threads a way to wake it */
	{ "open", .refuse_with = ENOENT }, /* libraries look for optional files */
	{ "openat", .refuse_with = ENOENT }, /* likewise */
};

static struct {
	const struct membership *as;
	struct buf filter, aim, roll;
	int orders[2], peers[2]; /* ours, then its own */
	struct watch process;
	struct timer restart;
} courier = { .orders = { -1, -1 }, .peers = { -1, -1 } };

int courier_credential(const struct membership *as, struct credential *own, struct error *err)
{
	char address[POLICY_ADDRESS_SIZE];

	policy_format_address(as->address, address);
	return pki_issue_node(&as->ca, as->node, address, own, err);
}

static void add_identity(struct buf *out, const char *ca, const char *certificate, const char *key)
{
	buf_text(out, ca);
	buf_text(out, certificate);
	buf_text(out, key);
}

static int open_setup(const struct membership *as, struct error *err)
{
	const struct charter *charter = &as->charter;
	AUTO_CREDENTIAL struct credential own = { 0 };
	AUTO_WIPE struct buf setup = { 0 };
	AUTO_FREE char *seed_cas = xasprintf("%s%s", as->ca.certificate, charter->seed_cas);

	if (courier_credential(as, &own, err) < 0)
		return -1;
	buf_text(&setup, charter->id);
	buf_u64(&setup, as->lease);
	buf_u32(&setup, charter_lease_s(charter));
	add_identity(&setup, as->ca.certificate, own.certificate, own.key);
	if (charter_has_own_etcd(charter)) /* a member has a roll to go by */
		add_identity(&setup, membership ? as->ca.certificate : seed_cas, own.certificate,
			     own.key);
	else
		add_identity(&setup, charter->settings[SETTING_ETCD_CA],
			     charter->settings[SETTING_ETCD_CERTIFICATE],
			     charter->settings[SETTING_ETCD_KEY]);
	return run_input(setup.data, setup.len, err);
}

/* The address may be one that DHCP has yet to give. */
static int open_listener(uint32_t address, struct error *err)
{
	const struct sockaddr_in own = { .sin_family = AF_INET,
					 .sin_port = htons(CLUSTER_PORT),
					 .sin_addr = { htonl(address) } };
	AUTO_FD int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	const int on = 1;

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0 ||
	    setsockopt(fd, IPPROTO_IP, IP_FREEBIND, &on, sizeof(on)) < 0 ||
	    bind(fd, (const struct sockaddr *)&own, sizeof(own)) < 0 || listen(fd, NODES_MAX) < 0)
		return fail_errno(err, "listen on port %d", CLUSTER_PORT);
	return take_fd(&fd);
}

static bool send_order(enum cluster_op op, const struct buf *tail)
{
	const struct cluster_order order = { .op = op };

	return !tail->len || message_send(courier.orders[0], &order, sizeof(order), tail->data,
					  tail->len, -1) == 0;
}

static void send_aim(void)
{
	if (!send_order(CLUSTER_ROLL, &courier.roll) || !send_order(CLUSTER_AIM, &courier.aim))
		buf_free(&courier.aim); /* so that the next one is sent, even if it is the same */
}

static void on_end(struct watch *watch, uint32_t events);

static int spawn(struct error *err)
{
	AUTO_FD int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	AUTO_FD int roots = open(SYSTEM_DIR "/roots.pem", O_RDONLY | O_CLOEXEC);
	AUTO_FD int cgroup = null < 0 || roots < 0 ? fail_errno(err, "open the files for cluster")
						   : cgroup_open(CGROUPS_DIR, 0, MEMORY_MAX_MIB,
								 THREADS_MAX, err);
	AUTO_FD int listener = cgroup < 0 ? -1 : open_listener(courier.as->address, err);
	AUTO_FD int setup = listener < 0 ? -1 : open_setup(courier.as, err);
	int fds[CLUSTER_FD_RESOLVERS + POLICY_RESOLVERS_MAX] = {
		null, null, null, courier.orders[1], courier.peers[1], listener, setup, roots
	};
	const struct jail jail = { .path = CLUSTER_PATH,
				   .argv = (char *const[]){ ARG("cluster"), NULL },
				   .uid = JAIL_UID_CLUSTER,
				   .cgroup_fd = cgroup,
				   .fds = fds,
				   .fd_count = ARRAY_LEN(fds),
				   .max_open_files = OPEN_FILES_MAX,
				   .oom_score_adj = JAIL_OOM_LAST,
				   .host_network = true,
				   .filter = &courier.filter };
	AUTO_FD int pidfd = -1;
	pid_t pid;

	for (size_t i = CLUSTER_FD_RESOLVERS; i < ARRAY_LEN(fds); i++)
		fds[i] = null;
	pidfd = setup < 0 ? -1 : jail_spawn(&jail, &pid, err);
	if (pidfd < 0 || watch_start(&courier.process, pidfd, EPOLLIN, on_end, err) < 0)
		return -1;
	take_fd(&pidfd);
	send_aim();
	return 0;
}

static void on_restart(struct timer *timer)
{
	struct error err;

	if (spawn(&err) == 0)
		return;
	log_line("%s", err.text);
	timer_start(timer, RESTART_MS, on_restart);
}

static void on_end(struct watch *watch, UNUSED uint32_t events)
{
	log_line("cluster has ended, and is started again: %s", pull_jail_end(watch->fd));
	watch_close(watch);
	timer_start(&courier.restart, RESTART_MS, on_restart);
}

void courier_stop(void)
{
	if (watch_active(&courier.process))
		pull_jail_end(courier.process.fd);
	watch_close(&courier.process);
	timer_stop(&courier.restart);
}

static int prepare(struct error *err)
{
	const int type = SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, len = ORDERS_LEN;

	if (cgroup_reset(CGROUPS_DIR, err) < 0)
		return -1;
	if (socketpair(AF_UNIX, type, 0, courier.orders) < 0 ||
	    socketpair(AF_UNIX, type, 0, courier.peers) < 0)
		return fail_errno(err, "make the sockets for cluster");
	setsockopt(courier.orders[0], SOL_SOCKET, SO_SNDBUFFORCE, &len, sizeof(len));
	setsockopt(courier.peers[1], SOL_SOCKET, SO_SNDBUFFORCE, &len, sizeof(len));
	return jail_compile(rules, ARRAY_LEN(rules), true, &courier.filter, err);
}

int courier_start(const struct membership *as, struct error *err)
{
	courier_stop();
	courier.as = as;
	if (!membership && uplink_check_cluster_ports(err) < 0)
		return -1;
	return !courier.filter.len && prepare(err) < 0 ? -1 : spawn(err);
}

void courier_aim(const char *etcd_urls)
{
	const struct resolvers *resolvers = uplink_resolvers(LEG_MANAGEMENT);
	AUTO_BUF struct buf aim = { 0 };

	buf_text(&aim, etcd_urls);
	for (uint32_t i = 0; i < resolvers->count; i++)
		buf_u32(&aim, resolvers->addresses[i]);
	if (aim.len == courier.aim.len && memcmp(aim.data, courier.aim.data, aim.len) == 0)
		return;
	buf_free(&courier.aim);
	buf_add(&courier.aim, aim.data, aim.len);
	send_aim();
}

bool courier_set_roll(struct reader roll)
{
	buf_free(&courier.roll);
	buf_add(&courier.roll, roll.at, roll.left);
	return send_order(CLUSTER_ROLL, &courier.roll);
}

int courier_gate(void)
{
	return courier.peers[0];
}

static int connect_for(struct cluster_order order, int type, struct error *err)
{
	AUTO_FD int near_end = -1, far_end = -1;
	int pair[2];

	if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, pair) < 0)
		return fail_errno(err, "make a socket for cluster");
	near_end = pair[0];
	far_end = pair[1];
	if (message_send(courier.orders[0], &order, sizeof(order), NULL, 0, far_end) < 0)
		return fail(err, ERR_UNAVAILABLE, "this node's cluster program takes no requests");
	return take_fd(&near_end);
}

int courier_dial(uint32_t address, struct error *err)
{
	return connect_for((struct cluster_order){ CLUSTER_DIAL, address },
			   SOCK_SEQPACKET | SOCK_NONBLOCK, err);
}

int courier_open(enum cluster_op op, struct reader request, struct error *err)
{
	const struct timeval patience = { .tv_sec = op == CLUSTER_FOLLOW  ? 0
						    : op == CLUSTER_STORE ? S3_PATIENCE_S
									  : ETCD_PATIENCE_S };
	AUTO_FD int fd = connect_for((struct cluster_order){ .op = op }, SOCK_STREAM, err);

	if (fd < 0)
		return -1;
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	return cluster_send(fd, request, err) < 0 ? -1 : take_fd(&fd);
}

int courier_ask(enum cluster_op op, struct reader request, struct buf *answer, struct error *err)
{
	AUTO_BUF struct buf unwanted = { 0 };
	AUTO_FD int fd = courier_open(op, request, err);

	return fd < 0 ? -1 : cluster_receive(fd, answer ? answer : &unwanted, err);
}

int courier_open_store(const struct charter *charter, struct error *err)
{
	AUTO_WIPE struct buf request = { 0 };
	AUTO_FD int fd = -1;

	for (int i = SETTING_S3_URL; i <= SETTING_S3_CA; i++)
		buf_text(&request, charter->settings[i]);
	buf_add(&request, charter->object_key, OBJECT_KEY_LEN);
	fd = courier_open(CLUSTER_STORE, buf_reader(&request), err);
	vault_wipe(&request);
	return fd < 0 || cluster_receive(fd, &request, err) < 0 ? -1 : take_fd(&fd);
}

int courier_object(int store, enum object_op op, const char *name, struct reader content,
		   struct buf *answer, struct error *err)
{
	AUTO_BUF struct buf request = { 0 };

	buf_u8(&request, (uint8_t)op);
	buf_text(&request, name);
	buf_add(&request, content.at, content.left);
	if (cluster_send(store, buf_reader(&request), err) < 0)
		return -1;
	return cluster_receive(store, answer ? answer : &request, err);
}
