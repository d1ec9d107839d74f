#include "datapath_testing.h"

#include <errno.h>
#include <poll.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "lib/vmm_protocol.h"
#include "uplink.h"

/* Frames go through a real TAP here, since only then can a program give one to a socket. */
static void transmit(struct frame frame)
{
	uint8_t header[VMM_NET_HEADER_LEN] = { 0 };
	const struct iovec parts[] = { { header, sizeof(header) }, { frame.bytes, frame.len } };

	assert_int_equal(writev(taps[0], parts, 2), sizeof(header) + frame.len);
}

static struct frame receive(uint16_t port)
{
	uint8_t header[VMM_NET_HEADER_LEN];
	struct frame frame;
	const struct iovec parts[] = { { header, sizeof(header) },
				       { frame.bytes, sizeof(frame.bytes) } };

	do {
		assert_int_equal(poll(&(struct pollfd){ taps[0], POLLIN, 0 }, 1, 30000), 1);
		assert_true(readv(taps[0], parts, 2) > TRANSPORT_AT);
	} while (TO_PORT(&frame) != port);
	return frame;
}

static struct frame exchange(struct frame frame)
{
	transmit(frame);
	return receive(FROM_PORT(&frame));
}

/* Gives a listener on the port that the guests' HTTPS goes to, as `api` has. */
static int listen_as_api(void)
{
	const struct sockaddr_in any = { .sin_family = AF_INET, .sin_port = htons(443) };
	const int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), on = 1;

	assert_int_equal(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)), 0);
	assert_int_equal(bind(fd, (const struct sockaddr *)&any, sizeof(any)), 0);
	assert_int_equal(listen(fd, 1), 0);
	return fd;
}

/* Takes a connection from the team's listener, as `egress` would. */
static int accept_as_egress(void)
{
	for (int fd = 0; fd < FD_SETSIZE; fd++) {
		struct sockaddr_in name = { 0 };
		socklen_t len = sizeof(name);
		int connection;

		if (getsockname(fd, (struct sockaddr *)&name, &len) == 0 &&
		    name.sin_addr.s_addr == htonl(LISTENER_NETWORK + tenant->number) &&
		    (connection = accept(fd, NULL, NULL)) >= 0)
			return connection;
	}
	return -1;
}

static struct frame segment(uint16_t port, uint8_t flags, uint32_t sequence, uint32_t acknowledged)
{
	struct frame frame = TCP(flags, .to = SERVER, .from_port = port, .to_port = 443);

	set(&frame, TRANSPORT_AT + 4, 4, sequence);
	set(&frame, TRANSPORT_AT + 8, 4, acknowledged);
	seal(&frame);
	return frame;
}

static int open_connection(uint16_t port, uint32_t sequence, uint32_t *expected)
{
	const struct frame answer = exchange(segment(port, TH_SYN, sequence, 0));
	struct sockaddr_in name;
	socklen_t len = sizeof(name);
	int fd;

	assert_int_equal(FLAGS(&answer), TH_SYN | TH_ACK);
	*expected = get(&answer, TRANSPORT_AT + 4, 4) + 1;
	transmit(segment(port, TH_ACK, sequence + 1, *expected));
	fd = accept_as_egress();
	assert_int_equal(getsockname(fd, (struct sockaddr *)&name, &len), 0);
	assert_int_equal(ntohl(name.sin_addr.s_addr), SERVER);
	assert_int_equal(getpeername(fd, (struct sockaddr *)&name, &len), 0);
	assert_int_equal(ntohl(name.sin_addr.s_addr), sandboxes[0]->peer);
	return fd;
}

static void a_guest_can_use_a_port_again_at_once(UNUSED void **state)
{
	AUTO_FD int api = listen_as_api();
	struct frame frame;
	uint32_t expected;

	CEILING(.allow_count = 1, .allow = { { .name = "allowed.test" } });
	close(open_connection(1, 100, &expected));
	frame = receive(1);
	assert_true(FLAGS(&frame) & TH_FIN);
	exchange(segment(1, TH_FIN | TH_ACK, 101, expected + 1));

	/* The host's end lingers and says so; a guest resets it, and tries again. */
	frame = exchange(segment(1, TH_SYN, 900000, 0));
	assert_int_equal(FLAGS(&frame), TH_ACK);
	transmit(segment(1, TH_RST, get(&frame, TRANSPORT_AT + 8, 4), 0));
	close(open_connection(1, 900000, &expected));
	assert_int_equal(accept(api, NULL, NULL), -1);
}

static void a_flood_of_half_open_connections_shuts_no_one_out(UNUSED void **state)
{
	uint32_t expected;

	CEILING(.allow_count = 1, .allow = { { .name = "allowed.test" } });
	assert_ok(file_set(AT_FDCWD, "/proc/sys/net/ipv4/tcp_syncookies", &err, "2")); /* as if */
	close(open_connection(2, 100, &expected));
	assert_ok(file_set(AT_FDCWD, "/proc/sys/net/ipv4/tcp_syncookies", &err, "1"));
}

static void only_what_a_name_might_allow_reaches_the_teams_listener(UNUSED void **state)
{
	AUTO_FD int api = listen_as_api();
	struct frame answer;

	CEILING(.allow_count = 1, .allow = { { .name = "allowed.test" } });
	answer = exchange(SYN(SERVER, 443));
	assert_int_equal(FLAGS(&answer), TH_SYN | TH_ACK);
	assert_int_equal(FROM(&answer), SERVER);
	assert_int_equal(FROM_PORT(&answer), 443);
	assert_int_equal(TO(&answer), LINK_GUEST);

	answer = exchange(SYN(LINK_GATEWAY, 53));
	assert_int_equal(FLAGS(&answer), TH_SYN | TH_ACK);
	assert_true(was_refused(from_guest(SYN(SERVER, 22))));
	assert_true(was_refused(from_guest(SYN(DOTTED(169, 254, 169, 254), 80))));
	assert_true(was_refused(from_guest(UDP(.to = SERVER, .from_port = 9, .to_port = 443))));
	assert_true(was_refused(from_guest(UDP(.to = SERVER, .from_port = 9, .to_port = 53))));
	/* The host's own listener on that port is never a match. */
	answer = exchange(segment(7, TH_ACK, 1, 1));
	assert_int_equal(FLAGS(&answer), TH_RST);
	assert_int_equal(accept(api, NULL, NULL), -1);
}

static void with_no_listener_it_is_refused(UNUSED void **state)
{
	struct guest guest;

	assert_true(datapath_get(MAP_GUESTS, &sandboxes[0]->ifindex, &guest));
	guest.team++;
	assert_ok(datapath_put(MAP_GUESTS, &guest.ifindex, &guest, &err));
	assert_true(
		was_refused(from_guest(UDP(.to = LINK_GATEWAY, .from_port = 9, .to_port = 53))));
	assert_recorded(false, "no listener");
}

static void a_teams_resolver_answers_only_its_own_guests(UNUSED void **state)
{
	const uint32_t own = LISTENER_NETWORK + tenant->number, peer = sandboxes[0]->peer;
	const struct frame answer =
		run(PROGRAM_FROM_PROXY, 0, UDP(.from = own, .to = peer, .from_port = 53));

	assert_true(reached_guest(answer));
	assert_int_equal(FROM(&answer), LINK_GATEWAY);
	assert_int_equal(run(PROGRAM_FROM_PROXY, 0, UDP(.from = own + 1, .to = peer)).verdict,
			 TCX_DROP);
	assert_int_equal(run(PROGRAM_FROM_PROXY, 0, UDP(.from = own, .to = PEER_NETWORK)).verdict,
			 TCX_DROP);
}

/* The namespace has no route to these addresses, so one that is let through is unreachable. */
static int dial(const char *cgroup, uid_t uid, int type, uint32_t address, uint16_t port)
{
	const struct sockaddr_in to = { AF_INET, htons(port), { htonl(address) }, { 0 } };
	const struct sockaddr *named = (const struct sockaddr *)&to;
	const pid_t child = fork();
	int status;

	if (child == 0) {
		AUTO_FD int dir_fd = open(cgroup, O_RDONLY | O_DIRECTORY);
		int fd;

		if (file_set(dir_fd, "cgroup.procs", &err, "0") < 0 || setuid(uid) < 0)
			_exit(0);
		fd = socket(AF_INET, type, 0);
		_exit((type == SOCK_STREAM ? connect(fd, named, sizeof(to))
					   : sendto(fd, "?", 1, 0, named, sizeof(to))) < 0
			      ? errno
			      : 0);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	return WEXITSTATUS(status);
}

static const char *guard_a_cgroup(void)
{
	static char cgroup[256];
	AUTO_FREE char *root = xasprintf("%s/cgroups", folder);

	snprintf(cgroup, sizeof(cgroup), "%s/redoubt-test-%d", root, getpid());
	assert_int_equal(unshare(CLONE_NEWNS), 0);
	assert_int_equal(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), 0);
	assert_int_equal(mkdir(root, 0700), 0);
	assert_int_equal(mount("none", root, "cgroup2", 0, NULL), 0);
	assert_int_equal(mkdir(cgroup, 0700), 0);
	assert_ok(datapath_guard_sockets(cgroup, &err));
	return cgroup;
}

static void remove_cgroup(const char *cgroup)
{
	AUTO_FREE char *root = xasprintf("%s/cgroups", folder);

	assert_int_equal(rmdir(cgroup), 0);
	assert_int_equal(umount(root), 0);
	assert_int_equal(rmdir(root), 0);
}

static void the_hosts_sockets_are_held_to_the_ceiling(UNUSED void **state)
{
	const uid_t egress = EGRESS_UID_FIRST + tenant->number;
	const char *cgroup = guard_a_cgroup();

	CEILING(.allow_count = 1, .allow = { { .name = "allowed.test" } }, .deny_count = 1,
		.deny = { network("203.0.113.8") }, .resolver_count = 1, .resolvers = { SERVER });

	assert_int_equal(dial(cgroup, egress, SOCK_STREAM, SERVER, 443), ENETUNREACH);
	assert_int_equal(dial(cgroup, egress, SOCK_DGRAM, SERVER, 53), ENETUNREACH);
	assert_int_equal(dial(cgroup, egress, SOCK_STREAM, SERVER, 22), EPERM);
	assert_int_equal(dial(cgroup, egress, SOCK_DGRAM, SERVER, 443), EPERM);
	assert_int_equal(dial(cgroup, egress, SOCK_STREAM, OTHER_SERVER, 443), EPERM);
	assert_int_equal(dial(cgroup, egress, SOCK_STREAM, HOST, 443), EPERM);
	assert_int_equal(dial(cgroup, egress + 1, SOCK_STREAM, SERVER, 443), EPERM);
	assert_int_equal(dial(cgroup, 0, SOCK_STREAM, SERVER, 22), ENETUNREACH);
	remove_cgroup(cgroup);
}

static void cluster_and_etcd_dial_no_guest_and_no_other_port_of_a_node(UNUSED void **state)
{
	const uint32_t node = OTHER_SERVER, listener = LISTENER_NETWORK + tenant->number;
	const struct {
		int type;
		uint32_t address;
		uint16_t port;
		int of_cluster, of_etcd;
	} cases[] = {
		{ SOCK_STREAM, HOST, PORT_OF_ETCD_CLIENTS, ENETUNREACH, ENETUNREACH },
		{ SOCK_STREAM, node, PORT_OF_ETCD_PEERS, ENETUNREACH, ENETUNREACH },
		{ SOCK_STREAM, node, PORT_OF_CLUSTER, ENETUNREACH, EPERM },
		{ SOCK_STREAM, SERVER, 443, ENETUNREACH, EPERM },
		{ SOCK_DGRAM, SERVER, 53, ENETUNREACH, EPERM },
		{ SOCK_STREAM, node, 443, EPERM, EPERM },
		{ SOCK_STREAM, HOST, 443, EPERM, EPERM },
		{ SOCK_DGRAM, HOST, PORT_OF_ETCD_CLIENTS, EPERM, EPERM },
		{ SOCK_STREAM, INADDR_LOOPBACK, PORT_OF_ETCD_CLIENTS, EPERM, EPERM },
		{ SOCK_STREAM, INADDR_ANY, 443, EPERM, EPERM },
		{ SOCK_DGRAM, listener, LISTENER_PORT, EPERM, EPERM },
		{ SOCK_STREAM, sandboxes[0]->peer, PORT_OF_ETCD_CLIENTS, EPERM, EPERM },
	};
	const char *cgroup = guard_a_cgroup();

	assert_ok(uplink_set_nodes((uint32_t[]){ node }, 1, &err));
	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		for (uid_t uid = UID_OF_CLUSTER; uid <= UID_OF_ETCD; uid++)
			assert_int_equal(
				dial(cgroup, uid, cases[i].type, cases[i].address, cases[i].port),
				uid == UID_OF_CLUSTER ? cases[i].of_cluster : cases[i].of_etcd);
	assert_ok(uplink_set_nodes(NULL, 0, &err));
	remove_cgroup(cgroup);
}

int main(UNUSED int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(only_what_a_name_might_allow_reaches_the_teams_listener),
		TEST(a_guest_can_use_a_port_again_at_once),
		TEST(a_flood_of_half_open_connections_shuts_no_one_out),
		TEST(with_no_listener_it_is_refused),
		TEST(a_teams_resolver_answers_only_its_own_guests),
		TEST(the_hosts_sockets_are_held_to_the_ceiling),
		TEST(cluster_and_etcd_dial_no_guest_and_no_other_port_of_a_node),
	};

	become_root(argv[0]);
	return cmocka_run_group_tests(tests, set_up_host, tear_down_host);
}
